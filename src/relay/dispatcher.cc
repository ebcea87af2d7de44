#include "walpost/relay/dispatcher.h"

#include <algorithm>

#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/relay/dead_letter.h"
#include "walpost/relay/event_fields.h"
#include "walpost/relay/survey.h"

namespace walpost {
namespace {

// A broker that is creating a topic says for a moment that there is none.
constexpr absl::Duration kTopicGrace = absl::Seconds(3);
constexpr absl::Duration kLongestRetryPause = absl::Seconds(1);
// Asking the broker about a convicted event again costs a session if it still refuses.
constexpr absl::Duration kRetrialAfter = absl::Seconds(5);
constexpr absl::Duration kHoldReminder = absl::Minutes(1);
constexpr int kHeartbeatFailuresBeforeWarning = 5;
constexpr size_t kLongestQuoteBytes = 400;

std::string OriginOf(const Event& event) {
  if (event.kind == Event::Kind::kChange) return event.table->QualifiedName();
  if (event.kind != Event::Kind::kMessage) return "transaction metadata";
  return absl::StrCat("message ", event.message->prefix.substr(0, kLongestQuoteBytes));
}

std::string Caption(const Event& event, const HeldEvent& held) {
  return absl::StrCat(held.id, " (", OriginOf(event), ", LSN ", event.provenance->lsn.ToString(),
                      ", position ", held.event.ToString(), ")");
}

EventMetrics::Kind KindOf(const Event& event) {
  if (event.kind == Event::Kind::kChange)
    return static_cast<EventMetrics::Kind>(event.change->operation);
  if (event.kind == Event::Kind::kMessage) return EventMetrics::kMessage;
  return event.kind == Event::Kind::kBegin ? EventMetrics::kBegin : EventMetrics::kCommit;
}

}  // namespace

void Refusals::Suspect(const std::vector<Courier::Refusal>& refused) {
  for (const Courier::Refusal& refusal : refused) {
    if (refusal.event != EventRef{} && refusal.event != EventRef::DeadLetter())
      suspects.insert(refusal.event);
  }
}

Output Dispatcher::Process(const Event& event) {
  switch (event.kind) {
    case Event::Kind::kChange:
      return event.plan->Process(*event.change, *event.provenance);
    case Event::Kind::kMessage:
      return parts_.pipeline.ProcessMessage(*event.message, *event.provenance);
    case Event::Kind::kBegin:
      return parts_.pipeline.Begin(*event.provenance);
    case Event::Kind::kCommit:
      break;
  }
  return parts_.pipeline.Commit(*event.provenance);
}

Output Dispatcher::ProcessAgain(const Event& event) {
  if (event.kind == Event::Kind::kChange || event.kind == Event::Kind::kMessage)
    parts_.pipeline.Retract();
  return Process(event);
}

absl::Status Dispatcher::Deliver(const Event& event) {
  ConnectorStatus& connector_status = parts_.connector_status;
  connector_status.event_metrics.Take(KindOf(event), TypeOf(event),
                                      event.provenance->commit_time_us, event.provenance->now_us);
  absl::Status status = Attempt(event, Process(event));
  if (IsVerdict(status)) [[unlikely]] {
    status = Hold(event, std::move(status));
  }
  connector_status.event_metrics.Release(status.ok());
  if (status.ok()) connector_status.Pass(event.ref);
  return status;
}

absl::Status Dispatcher::Attempt(const Event& event, const Output& records) {
  if (!records.ok()) return absl::InvalidArgumentError(records.status().message());
  // All or none: an event that is tried again must not have sent half of its records.
  for (const EncodedRecord& record : *records) RETURN_IF_ERROR(courier_.Admit(record));
  if (!refusals_.suspects.empty() && refusals_.suspects.contains(event.ref)) [[unlikely]] {
    return SendAlone(*records, event.ref);
  }
  for (const EncodedRecord& record : *records) RETURN_IF_ERROR(courier_.Send(record, event.ref));
  return absl::OkStatus();
}

absl::Status Dispatcher::SendAlone(std::span<const EncodedRecord> records, EventRef ref) {
  if (const auto found = refusals_.convicted.find(ref); found != refusals_.convicted.end())
    return found->second;
  RETURN_IF_ERROR(courier_.Drain());
  for (const EncodedRecord& record : records) {
    RETURN_IF_ERROR(courier_.Send(record, ref));
    const absl::Status status = courier_.Drain();
    if (!courier_.refusals().empty())
      refusals_.convicted[ref] = courier_.refusals().front().verdict;
    RETURN_IF_ERROR(status);
  }
  refusals_.suspects.erase(ref);
  return absl::OkStatus();
}

absl::Status Dispatcher::Hold(const Event& event, absl::Status verdict) {
  const absl::Time start = parts_.clock.Now();
  absl::Time next_announcement = absl::IsFailedPrecondition(verdict) ? start + kTopicGrace : start;
  bool announced = false;
  attempts_ = 1;
  for (absl::Duration pause = absl::Milliseconds(10);;
       pause = std::min(pause * 3 / 2, kLongestRetryPause)) {
    HeldEvent held = Name(event, verdict);
    // A missing topic or a missing right is no fault of the event, so only a person may skip it.
    const bool tolerated =
        parts_.settings.dead_letters.tolerate_errors && absl::IsInvalidArgument(verdict);
    if (tolerated || (announced && HasConsent(held))) {
      const absl::Status status = SendDeadLetter(event, held);
      if (status.ok() && !announced) parts_.connector_status.CountFailure(Cause::kBadEvent);
      if (!IsVerdict(status)) return status;
      absl::StrAppend(&held.cause, "; and its dead letter cannot be sent: ", status.message());
    }
    if (parts_.clock.Now() >= next_announcement) {
      RETURN_IF_ERROR(Announce(event, held));
      parts_.connector_status.Hold(
          event.ref,
          {absl::IsInvalidArgument(verdict) ? Cause::kBadEvent : Cause::kTopic,
           absl::StrCat("held at event ", Caption(event, held), ": ", held.cause), held.id});
      next_announcement = parts_.clock.Now() + kHoldReminder;
      announced = true;
      pause = kLongestRetryPause;
    }
    for (const absl::Time until = parts_.clock.Now() + pause; parts_.clock.Now() < until;) {
      RETURN_IF_ERROR(courier_.Interruption());
      RETURN_IF_ERROR(courier_.Wait(std::min(pause, absl::Milliseconds(100))));
    }
    if (parts_.clock.Now() >= start + kRetrialAfter) refusals_.convicted.erase(event.ref);
    ++attempts_;
    parts_.connector_status.CountRetry();
    verdict = Attempt(event, ProcessAgain(event));
    if (IsVerdict(verdict)) continue;
    if (verdict.ok() && announced) LogInfo("event ", held.id, " is sent; no longer held");
    return verdict;
  }
}

absl::Status Dispatcher::Announce(const Event& event, const HeldEvent& held) {
  RETURN_IF_ERROR(progress_ != nullptr ? courier_.Checkpoint(*progress_) : courier_.Drain());
  if (on_bad_event) RETURN_IF_ERROR(on_bad_event(held, /*dead_lettered=*/false));
  const absl::Status written = parts_.sink.Write(HeldEntry(held));
  Log(LogLevel::kError,
      absl::StrCat(
          "held at event ", Caption(event, held), ": ", held.cause,
          ". Nothing is lost. Mend the cause, or pass this one event with `walpost skip CONNECTOR "
          "--id ID`"),
      FailureFields(event, ProcessAgain(event), held, attempts_));
  return written.ok() ? written : absl::UnavailableError(written.message());
}

HeldEvent Dispatcher::Name(const Event& event, const absl::Status& verdict) {
  std::string id;
  if (event.kind == Event::Kind::kChange) id = event.plan->EventId(*event.change);
  if (event.kind == Event::Kind::kMessage) id = parts_.pipeline.EventId(*event.message);
  if (id.empty() || id.size() > kLongestQuoteBytes) id = event.ref.ToString();
  return {event.ref, std::move(id),
          std::string(verdict.message().substr(0, 2 * kLongestQuoteBytes))};
}

bool Dispatcher::HasConsent(const HeldEvent& held) {
  const absl::StatusOr<Journal> journal = ReadJournal(parts_.settings, parts_.sink);
  return journal.ok() && journal->HasConsent(held);
}

absl::Status Dispatcher::SendDeadLetter(const Event& event, const HeldEvent& held) {
  if (event.kind == Event::Kind::kBegin || event.kind == Event::Kind::kCommit) {
    LogWarning("skipped the transaction marker ", Caption(event, held), ": ", held.cause);
    return absl::OkStatus();
  }
  if (dead_letter_limit_bytes_ == 0) {
    const absl::StatusOr<size_t> limit_bytes = parts_.sink.Ensure(OwnTopic::kDeadLetters);
    if (!limit_bytes.ok()) return absl::FailedPreconditionError(limit_bytes.status().message());
    dead_letter_limit_bytes_ = *limit_bytes;
  }
  DeadLetter letter = {.event = held, .origin = OriginOf(event)};
  if (const Output records = ProcessAgain(event); records.ok() && !records->empty()) {
    letter.topic = std::string(records->front().topic);
  }
  letter.value = event.kind == Event::Kind::kChange
                     ? DescribeChange(*event.table, *event.plan, *event.change, *event.provenance)
                     : DescribeMessage(*event.message, *event.provenance);
  const auto split = [&](absl::FunctionRef<absl::Status(const EncodedRecord&)> each) {
    return SplitDeadLetter(letter, parts_.settings, dead_letter_limit_bytes_, each);
  };
  if (absl::Status status = split([&](const EncodedRecord& part) { return courier_.Admit(part); });
      !status.ok()) {
    dead_letter_limit_bytes_ = 0;
    return status;
  }
  RETURN_IF_ERROR(split(
      [&](const EncodedRecord& part) { return courier_.Send(part, EventRef::DeadLetter()); }));
  parts_.connector_status.CountDeadLetter();
  if (on_bad_event) RETURN_IF_ERROR(on_bad_event(held, /*dead_lettered=*/true));
  Log(LogLevel::kWarning,
      absl::StrCat("dead-lettered event ", Caption(event, held), " to ",
                   parts_.settings.dead_letters.topic, ": ", held.cause),
      FailureFields(event, ProcessAgain(event), held, attempts_));
  return absl::OkStatus();
}

absl::StatusOr<bool> Dispatcher::SendHeartbeat(const Provenance& provenance) {
  const Output records = parts_.pipeline.Heartbeat(provenance);
  absl::Status verdict = records.status();
  if (refusals_.suspects.contains(EventRef::Heartbeat())) {
    verdict = absl::FailedPreconditionError(
        "the broker refused one; they stay off until walpost restarts");
  }
  for (size_t i = 0; verdict.ok() && i < records->size(); ++i) {
    verdict = courier_.Admit((*records)[i]);
    if (verdict.ok()) verdict = courier_.Send((*records)[i], EventRef::Heartbeat());
  }
  if (courier_.broken()) return courier_.Interruption();
  failed_heartbeats_ = verdict.ok() ? 0 : failed_heartbeats_ + 1;
  if (failed_heartbeats_ == kHeartbeatFailuresBeforeWarning)
    LogWarning("cannot send heartbeats: ", verdict.message());
  return verdict.ok();
}

}  // namespace walpost
