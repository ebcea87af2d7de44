#include "walpost/feed/replay_feed.h"

#include <algorithm>

#include "walpost/base/backoff.h"
#include "walpost/base/failpoint.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/engine/session.h"

namespace walpost {
namespace {

// A broker that is creating a topic says for a moment that there is none.
constexpr absl::Duration kNewTopicGrace = absl::Seconds(5);
// After a wait, this much may be made up for at once.
constexpr absl::Duration kLongestBurst = absl::Milliseconds(20);
constexpr int64_t kMostEventsAtOnce = 1000;
constexpr int64_t kMostLoggedEvents = 100;

}  // namespace

absl::Status ReplayFeed::Start(Session& session) {
  session_ = &session;
  return session.window.Open(Transactions::kNone);
}

absl::StatusOr<Feed::Pumped> ReplayFeed::Pump() {
  // A query holds back VACUUM while it lasts, so it takes no more than a second's worth.
  const int64_t most_events =
      options_.rate == 0 ? kMostEventsAtOnce : std::min(options_.rate, kMostEventsAtOnce);
  return source_.Pump(most_events, *this);
}

absl::Status ReplayFeed::Finish(absl::Status cause) {
  cause.Update(Confirm());
  return cause;
}

absl::Status ReplayFeed::Confirm() {
  if (!IsPlanted(Failpoint::kUnconfirmedReplay)) RETURN_IF_ERROR(session_->window.Drain());
  confirmed_ = taken_ - bad_;
  return absl::OkStatus();
}

absl::Status ReplayFeed::Pace() {
  SendWindow& window = session_->window;
  RETURN_IF_ERROR(window.Interruption());
  if (options_.rate == 0) return absl::OkStatus();
  next_turn_ = std::max(next_turn_, clock_.Now() - kLongestBurst);
  while (clock_.Now() < next_turn_) {
    clock_.Sleep(std::min(next_turn_ - clock_.Now(), absl::Milliseconds(100)));
    RETURN_IF_ERROR(window.Wait(absl::ZeroDuration()));
    RETURN_IF_ERROR(window.Interruption());
  }
  next_turn_ += absl::Seconds(1) / options_.rate;
  return absl::OkStatus();
}

absl::Status ReplayFeed::Send(const std::string& id, const Output& records) {
  if (records.ok() && records->empty()) return absl::OkStatus();
  RETURN_IF_ERROR(Pace());
  ++taken_;
  last_is_bad_ = false;
  RETURN_IF_ERROR(Amend(id, records));
  if (options_.progress) options_.progress(taken_, std::max(taken_, options_.total));
  return absl::OkStatus();
}

absl::Status ReplayFeed::Amend(const std::string& id, const Output& records) {
  absl::Status fault = records.status();
  for (size_t i = 0; fault.ok() && i < records->size(); ++i) fault = SendRecord((*records)[i]);
  if (fault.ok()) return fault;
  if (!records.ok() && !HoldsStream(fault)) return fault;  // A schema registry's.
  if (!std::exchange(last_is_bad_, true)) ++bad_;
  // Any other fault of Kafka's would hit the later events too.
  if (records.ok() && Classify(fault) != Fault::kEvent) return fault;
  if (bad_ <= kMostLoggedEvents) LogError("cannot send event ", id, ": ", fault.message());
  return absl::OkStatus();
}

absl::Status ReplayFeed::SendRecord(EncodedRecord record) {
  if (!options_.topic.empty()) {
    record.topic = options_.topic;
    record.partition.reset();
  }
  if (!options_.replay_mark.empty()) {
    headers_.assign(record.headers.begin(), record.headers.end());
    headers_.push_back({kReplayHeader, options_.replay_mark});
    record.headers = headers_;
  }
  SendWindow& window = session_->window;
  absl::StatusOr<Admission> admission = window.Admit(record);
  if (Classify(admission.status()) == Fault::kTopic) {
    Backoff backoff(clock_, absl::Milliseconds(10), absl::Milliseconds(100));
    for (const absl::Time until = clock_.Now() + kNewTopicGrace;
         Classify(admission.status()) == Fault::kTopic && clock_.Now() < until;) {
      backoff.Sleep();
      admission = window.Admit(record);
    }
  }
  RETURN_IF_ERROR(admission.status());
  const RecordTag tag = {RecordTag::Kind::kReplay};
  return *admission == Admission::kSure ? window.Send(record, tag) : window.SendAlone(record, tag);
}

}  // namespace walpost
