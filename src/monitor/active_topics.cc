#include "walpost/monitor/active_topics.h"

namespace walpost {

std::map<std::string, int64_t> ActiveTopics::CountByTopic() const {
  std::map<std::string, int64_t> counts;
  for (const EventMetrics::Published& series : events_.published())
    counts[series.topic] += series.events;
  return counts;
}

std::vector<std::string> ActiveTopics::List() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> topics;
  for (const auto& [topic, count] : CountByTopic()) {
    const auto before = counts_at_reset_.find(topic);
    if (topic != EventMetrics::kOther &&
        count > (before == counts_at_reset_.end() ? 0 : before->second))
      topics.push_back(topic);
  }
  return topics;
}

void ActiveTopics::Reset() {
  const std::lock_guard lock(mutex_);
  counts_at_reset_ = CountByTopic();
}

}  // namespace walpost
