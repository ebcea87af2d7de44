#include "walpost/engine/event_metrics.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

void SendEvent(EventMetrics& event_metrics, uint64_t ticket, const std::string& topic,
               const std::string& type) {
  event_metrics.Take(EventMetrics::kInsert, type, /*commit_us=*/static_cast<int64_t>(ticket) + 1,
                     /*now_us=*/1);
  event_metrics.Sent(Ticket{ticket}, topic, 10);
  event_metrics.Release(true);
}

TEST(EventMetricsTest, PendingFollowsConfirmationsInAnyOrder) {
  std::mt19937 random(1);
  EventMetrics event_metrics;
  std::map<uint64_t, bool> open;  // Whether each ticket is an event's.
  int64_t confirmed = 0;
  for (uint64_t next = 0; next < 3000 || !open.empty();) {
    if (next < 3000 && (open.empty() || random() % 100 < 55)) {
      open[next] = random() % 5 != 0;
      if (open[next]) SendEvent(event_metrics, next, "orders", "Created");
      ++next;
    } else {
      const auto chosen = std::next(open.begin(), random() % open.size());
      event_metrics.Confirmed(Ticket{chosen->first}, /*now_us=*/5000);
      confirmed += chosen->second;
      open.erase(chosen);
    }
    const auto is_event = [](const auto& entry) { return entry.second; };
    const auto oldest = std::find_if(open.begin(), open.end(), is_event);
    ASSERT_EQ(event_metrics.pending().events, std::count_if(open.begin(), open.end(), is_event));
    ASSERT_EQ(event_metrics.pending().oldest_commit_us,
              oldest == open.end() ? 0 : static_cast<int64_t>(oldest->first) + 1);
  }
  EXPECT_EQ(event_metrics.published().at(0).events, confirmed);
  EXPECT_EQ(event_metrics.latency_us().count(), confirmed);
}

TEST(EventMetricsTest, LabelsAreBoundedAndNoEventGoesUncounted) {
  EventMetrics event_metrics;
  for (uint64_t i = 0; i < 5000; ++i) {
    SendEvent(event_metrics, i, absl::StrCat("topic", i / 2),
              i == 0 ? std::string(101, 'x') : absl::StrCat(i));
    event_metrics.Confirmed(Ticket{i}, 1);
  }
  const std::vector<EventMetrics::Published> all = event_metrics.published();
  int64_t events = 0;
  for (const EventMetrics::Published& series : all) events += series.events;
  EXPECT_EQ(events, 5000);
  EXPECT_EQ(all.size(), 2 * EventMetrics::kMaxPairs + 1);
  EXPECT_EQ(all.front().type, EventMetrics::kOther);
  EXPECT_EQ(all.back().topic, EventMetrics::kOther);
}

}  // namespace
}  // namespace walpost
