#include "walpost/engine/event_metrics.h"

#include <algorithm>

namespace walpost {

void EventMetrics::SharedPending::Set(int64_t count, int64_t commit, int64_t since) {
  events.Set(count);
  commit_us.Set(commit);
  since_us.Set(since);
}

void EventMetrics::Take(Kind kind, absl::string_view type, int64_t commit_us, int64_t now_us) {
  kind_ = kind;
  type_ = type.size() > kMaxTypeBytes ? kOther : type;
  sent_any_ = false;
  // A snapshot's row has no commit of its own to be late for.
  in_hand_.Set(1, kind == kRead ? now_us : commit_us, now_us);
}

void EventMetrics::Release(bool delivered) {
  if (delivered) [[likely]] {
    seen_[kind_].Add();
    if (!sent_any_ && kind_ < kBegin) filtered_.Add();
    last_taken_us_.Set(in_hand_.since_us.get());
  } else {
    const Pending all = pending();
    abandoned_.Set(all.events, all.oldest_commit_us, all.waiting_since_us);
  }
  in_hand_.Set(0, 0, 0);
}

void EventMetrics::Sent(Ticket ticket, absl::string_view topic, size_t size_bytes) {
  const auto number = static_cast<uint64_t>(ticket);
  if (first_ticket_ == end_ticket_) {
    first_ticket_ = end_ticket_ = number;
    in_flight_.Set(0, in_hand_.commit_us.get(), in_hand_.since_us.get());
  }
  while (number - first_ticket_ >= ring_.size()) Grow();
  end_ticket_ = number + 1;
  if (latest_ == nullptr || latest_->topic != topic || latest_->type != type_)
    latest_ = &SeriesOf(topic, type_);
  FlightOf(number) = {latest_, in_hand_.commit_us.get(), in_hand_.since_us.get(),
                      static_cast<uint32_t>(size_bytes), kind_ == kRead};
  sent_any_ = true;
  in_hand_.events.Set(0);
  in_flight_.events.Add();
  pending_bytes_.Add(static_cast<int64_t>(size_bytes));
}

void EventMetrics::Confirmed(Ticket ticket, int64_t now_us) {
  const auto number = static_cast<uint64_t>(ticket);
  if (number < first_ticket_ || number >= end_ticket_) return;
  Flight& flight = FlightOf(number);
  Series* series = std::exchange(flight.series, nullptr);
  if (series == nullptr) return;
  series->events.Add();
  series->bytes.Add(flight.size_bytes);
  size_bytes_.Add(flight.size_bytes);
  if (!flight.from_snapshot) {
    // The commit's time is from the server's clock, which may be ahead of ours.
    last_latency_us_.Set(std::max<int64_t>(0, now_us - flight.commit_us));
    latency_us_.Add(last_latency_us_.get());
  }
  in_flight_.events.Add(-1);
  pending_bytes_.Add(-int64_t{flight.size_bytes});
  if (number != first_ticket_) return;
  abandoned_.Set(0, 0, 0);
  while (first_ticket_ < end_ticket_ && FlightOf(first_ticket_).series == nullptr) ++first_ticket_;
  const Flight oldest = first_ticket_ < end_ticket_ ? FlightOf(first_ticket_) : Flight{};
  in_flight_.Set(in_flight_.events.get(), oldest.commit_us, oldest.taken_us);
}

void EventMetrics::Abandon() {
  const Pending all = pending();
  abandoned_.Set(all.events, all.oldest_commit_us, all.waiting_since_us);
  for (; first_ticket_ < end_ticket_; ++first_ticket_) FlightOf(first_ticket_).series = nullptr;
  in_flight_.Set(0, 0, 0);
  pending_bytes_.Set(0);
}

void EventMetrics::Forget() { abandoned_.Set(0, 0, 0); }

void EventMetrics::Acknowledged(Lsn lsn) {
  if (lsn > acknowledged()) Forget();
  acknowledged_.Set(static_cast<int64_t>(lsn.value));
}

void EventMetrics::Grow() {
  std::vector<Flight> larger(std::max<size_t>(64, 2 * ring_.size()));
  for (uint64_t ticket = first_ticket_; ticket < end_ticket_; ++ticket)
    larger[ticket & (larger.size() - 1)] = FlightOf(ticket);
  ring_ = std::move(larger);
}

EventMetrics::Series& EventMetrics::SeriesOf(absl::string_view topic, absl::string_view type) {
  auto found = index_.find(std::pair(topic, type));
  if (found == index_.end() && index_.size() >= kMaxPairs) {
    type = kOther;
    found = index_.find(std::pair(topic, type));
  }
  if (found == index_.end() && index_.size() >= 2 * kMaxPairs) {
    topic = kOther;
    found = index_.find(std::pair(topic, type));
  }
  if (found != index_.end()) return *found->second;
  const std::lock_guard lock(mutex_);
  Series& series = series_.emplace_back();
  series.topic = std::string(topic);
  series.type = std::string(type);
  index_[{series.topic, series.type}] = &series;
  return series;
}

std::vector<EventMetrics::Published> EventMetrics::published() const {
  const std::lock_guard lock(mutex_);
  std::vector<Published> all;
  all.reserve(series_.size());
  for (const Series& series : series_)
    all.push_back({series.topic, series.type, series.events.get(), series.bytes.get()});
  return all;
}

EventMetrics::Pending EventMetrics::pending() const {
  // What was abandoned is read again, so the counts overlap.
  Pending all = {
      std::max(abandoned_.events.get(), in_flight_.events.get() + in_hand_.events.get())};
  for (const SharedPending* part : {&in_hand_, &in_flight_, &abandoned_}) {
    if (const int64_t commit_us = part->commit_us.get()) all.oldest_commit_us = commit_us;
    if (const int64_t since_us = part->since_us.get()) all.waiting_since_us = since_us;
  }
  return all;
}

}  // namespace walpost
