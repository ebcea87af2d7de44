#include "walpost/engine/dispatcher.h"

#include <algorithm>
#include <utility>

#include "walpost/base/backoff.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/printed_commands.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "walpost/engine/dead_letter.h"
#include "walpost/engine/event_fields.h"
#include "walpost/engine/journal_reader.h"

namespace walpost {
namespace {

// A broker that is creating a topic says for a moment that there is none.
constexpr absl::Duration kTopicGrace = absl::Seconds(3);
constexpr absl::Duration kLongestRetryPause = absl::Seconds(1);
// Asking the broker about a convicted event again means sending it, and may abort a transaction.
constexpr absl::Duration kRetrialAfter = absl::Seconds(5);
// To encode a held event again costs by its size, so a huge one is tried less often.
constexpr size_t kRetriedBytesPerSecond = 4 << 20;
constexpr size_t kHugeEventBytes = 8 << 20;
constexpr absl::Duration kHoldReminder = absl::Minutes(1);
constexpr absl::Duration kNotificationTopicGrace = absl::Seconds(15);
constexpr int kHeartbeatFailuresBeforeWarning = 5;
constexpr size_t kLongestQuoteBytes = 400;

// A table's or a topic's fault would hit every later event too, so only a person may pass it.
bool IsTolerated(const Settings& settings, const absl::Status& fault) {
  return settings.dead_letters.tolerate_errors && Classify(fault) == Fault::kEvent;
}

std::string OriginOf(const Event& event) {
  if (event.kind == Event::Kind::kChange) return event.table->QualifiedName();
  if (event.kind != Event::Kind::kMessage) return "transaction metadata";
  return absl::StrCat("message ", event.message->prefix.substr(0, kLongestQuoteBytes));
}

std::string Caption(const Event& event, const HeldEvent& held) {
  return absl::StrCat(AsProse(held.id), " (", AsProse(OriginOf(event)), ", LSN ",
                      event.provenance->lsn.ToString(), ", position ", held.event.ToString(), ")");
}

// Whether a dead letter can hold the event, apart from what the config hides.
absl::Status CheckKeep(const Event& event, const Pipeline& pipeline) {
  if (event.kind == Event::Kind::kChange) return event.plan->CheckKeep(*event.change);
  if (event.kind == Event::Kind::kMessage) return pipeline.Keep(*event.message).status();
  return absl::OkStatus();
}

EventMetrics::Kind KindOf(const Event& event) {
  if (event.kind == Event::Kind::kChange)
    return static_cast<EventMetrics::Kind>(event.change->operation);
  if (event.kind == Event::Kind::kMessage) return EventMetrics::kMessage;
  return event.kind == Event::Kind::kBegin ? EventMetrics::kBegin : EventMetrics::kCommit;
}

}  // namespace

void Refusals::Suspect(const std::vector<SendWindow::Refusal>& refused) {
  for (const SendWindow::Refusal& refusal : refused) {
    if (refusal.tag.kind == RecordTag::Kind::kEvent) suspects.insert(refusal.tag.event);
    heartbeat |= refusal.tag.kind == RecordTag::Kind::kHeartbeat;
    notification |= refusal.tag.kind == RecordTag::Kind::kNotification;
  }
}

Output Dispatcher::Process(const Event& event) {
  Output records = ProcessOnce(event);
  if (records.ok() || Classify(records.status()) != Fault::kNoAnswer) [[likely]] {
    return records;
  }
  return AwaitRegistry(event, records.status());
}

// The session goes on, since neither the database nor Kafka has failed. What came before the event
// is settled first, or a Kafka transaction could stay open until it times out.
Output Dispatcher::AwaitRegistry(const Event& event, absl::Status fault) {
  RETURN_IF_ERROR(window_.Drain());
  RETURN_IF_ERROR(feed_.CheckpointBeforeEvent());
  Backoff backoff(clock_, absl::Milliseconds(250), kLongestRetryPause);
  for (absl::Time next_warning = absl::InfinitePast();;) {
    status_.AwaitRegistry(std::string(fault.message()));
    if (clock_.Now() >= next_warning) {
      LogWarning(fault.message(), ". Nothing is lost; waiting for it");
      next_warning = clock_.Now() + kHoldReminder;
    }
    RETURN_IF_ERROR(Pause(backoff.Next()));
    status_.CountRetry();
    Output records = ProcessOnce(event);
    fault = records.status();
    if (Classify(fault) == Fault::kNoAnswer) continue;
    status_.EndStall();
    if (records.ok()) LogInfo("the schema registry answers again");
    return records;
  }
}

Output Dispatcher::ProcessOnce(const Event& event) {
  switch (event.kind) {
    case Event::Kind::kChange:
      return event.plan->Process(*event.change, *event.provenance);
    case Event::Kind::kMessage:
      return pipeline_.ProcessMessage(*event.message, *event.provenance);
    case Event::Kind::kBegin:
      return pipeline_.Begin(*event.provenance);
    case Event::Kind::kCommit:
      break;
  }
  return pipeline_.Commit(*event.provenance);
}

Output Dispatcher::ProcessAgain(const Event& event) {
  if (event.kind == Event::Kind::kChange || event.kind == Event::Kind::kMessage)
    pipeline_.Retract();
  return Process(event);
}

void Dispatcher::Repeat(const Event& event) {
  // If a schema registry has kept the event from being counted, later events would be misnumbered.
  if (const absl::Status status = Process(event).status(); !HoldsStream(status))
    window_.Fail(status).IgnoreError();
}

absl::Status Dispatcher::Deliver(const Event& event) {
  status_.event_metrics.Take(KindOf(event), TypeOf(event), event.provenance->commit_time_us,
                             event.provenance->now_us);
  absl::Status status = Attempt(event, Process(event));
  if (HoldsStream(status)) [[unlikely]] {
    status = Hold(event, std::move(status));
    // A conviction that cost no session is not worth keeping, and a polled row may come back fixed.
    if (std::exchange(convicted_in_session_, false)) refusals_.convicted.erase(event.ref);
  }
  if (SizeOf(event) > kHugeEventBytes) [[unlikely]] {
    // Its records must be gone before the next row, which may be as large, is read. A failure stays
    // with the window.
    pipeline_.ReleaseMemory();
    if (status.ok()) window_.Drain().IgnoreError();
    huge_event_at_ = clock_.Now();
  }
  status_.event_metrics.Release(status.ok());
  if (status.ok()) status_.Pass(event.ref);
  return status;
}

absl::Status Dispatcher::Attempt(const Event& event, const Output& records) {
  if (!records.ok()) return records.status();
  // All or none: an event that is tried again must not have sent half of its records.
  bool doubtful = false;
  for (const EncodedRecord& record : *records) {
    ASSIGN_OR_RETURN(const Admission admission, window_.Admit(record));
    doubtful |= admission == Admission::kDoubtful;
  }
  // Most suspects are innocent, so a commit before each would cost more than it saves.
  if (doubtful && window_.uncommitted()) RETURN_IF_ERROR(feed_.CheckpointBeforeEvent());
  if (doubtful || (!refusals_.suspects.empty() && refusals_.suspects.contains(event.ref)))
      [[unlikely]] {
    // Such a record may only just fit, so it keeps its headers.
    if (window_.tracer() != nullptr) window_.tracer()->Begin(event, *records);
    return SendAlone(*records, event.ref);
  }
  std::span<const EncodedRecord> ready = *records;
  if (window_.tracer() != nullptr) {
    ASSIGN_OR_RETURN(ready, Trace(event, ready));
  }
  for (const EncodedRecord& record : ready)
    RETURN_IF_ERROR(window_.Send(record, RecordTag::Of(event.ref)));
  return absl::OkStatus();
}

// A trace that starts here adds a header, which must not turn a record that fits into a bad event.
Output Dispatcher::Trace(const Event& event, std::span<const EncodedRecord> records) {
  const std::span<const EncodedRecord> traced = window_.tracer()->Begin(event, records);
  for (size_t i = 0; i < traced.size(); ++i) {
    if (traced[i].headers.size() == records[i].headers.size()) continue;
    const absl::StatusOr<Admission> admission = window_.Admit(traced[i]);
    if (!admission.ok() && !HoldsStream(admission.status())) return admission.status();
    if (!admission.ok() || *admission != Admission::kSure) return records;
  }
  return traced;
}

absl::Status Dispatcher::SendAlone(std::span<const EncodedRecord> records, EventRef ref) {
  if (const auto found = refusals_.convicted.find(ref); found != refusals_.convicted.end())
    return found->second;
  for (const EncodedRecord& record : records) {
    const absl::Status status = window_.SendAlone(record, RecordTag::Of(ref));
    if (status.ok()) continue;
    if (!HoldsStream(status)) return status;
    refusals_.convicted[ref] = status;
    if (window_.uncommitted()) {
      return window_.Fail(
          RestartSession("Kafka refused an event, which aborted the transaction that it was in"));
    }
    convicted_in_session_ = true;
    if (window_.transactional()) RETURN_IF_ERROR(ReopenTransactions());
    return status;
  }
  refusals_.suspects.erase(ref);
  return absl::OkStatus();
}

// A new producer fences all others, even that of a relay which has taken over while we were frozen
// or cut off. Going on from our position would then repeat what that relay has delivered.
absl::Status Dispatcher::ReopenTransactions() {
  RETURN_IF_ERROR(window_.Reopen());
  const absl::StatusOr<Journal> journal = ReadJournal(settings_, journal_);
  if (!journal.ok()) return window_.Fail(journal.status());
  if (journal->position.value_or(Position()) == checkpointer_.stored()) return absl::OkStatus();
  return window_.Fail(
      Outage("the stored position has changed, so another relay has run meanwhile"));
}

// Tries the event again and again, since the cause may be fixed at any time: a topic is created, or
// its limit raised. The hold is announced once it is sure to be one, which for a topic's fault
// takes a moment. Consent can only follow an announcement, so the journal is not read before it.
absl::Status Dispatcher::Hold(const Event& event, absl::Status fault) {
  const absl::Time start = clock_.Now();
  // A tolerated event waits only for the dead-letter topic.
  const bool awaits_topic = Classify(fault) == Fault::kTopic || IsTolerated(settings_, fault);
  absl::Time next_announcement = awaits_topic ? start + kTopicGrace : start;
  absl::Time next_retrial = start + kRetrialAfter;
  const absl::Duration rest =
      std::min(absl::Seconds(SizeOf(event) / kRetriedBytesPerSecond), kHoldReminder);
  absl::Time next_attempt = start + rest;
  absl::Time next_letter = start;
  absl::Status letter_fault;
  pipeline_.ReleaseMemory();
  const absl::Status kept = CheckKeep(event, pipeline_);
  bool announced = false;
  Backoff backoff(clock_, absl::Milliseconds(10), kLongestRetryPause);
  for (attempts_ = 1;;) {
    HeldEvent held = DescribeHeldEvent(event, fault);
    bool tolerated = IsTolerated(settings_, fault);
    if (tolerated && !kept.ok()) {
      tolerated = false;
      absl::StrAppend(&held.cause, "; and ", kept.message());
    }
    bool passes = tolerated;
    if (!passes && announced) {
      ASSIGN_OR_RETURN(
          passes, LookForAnswer([&](const Journal& journal) { return journal.HasConsent(held); }));
    }
    if (passes) {
      if (clock_.Now() >= next_letter) {
        letter_fault = SendDeadLetter(event, held);
        if (letter_fault.ok() && !announced) status_.CountFailure(Cause::kBadEvent);
        if (!HoldsStream(letter_fault)) return letter_fault;
        if (announced) next_letter = clock_.Now() + rest;
      }
      absl::StrAppend(&held.cause,
                      "; and its dead letter cannot be sent: ", letter_fault.message());
    }
    if (clock_.Now() >= next_announcement) {
      const Cause cause = Classify(fault) == Fault::kTopic ? Cause::kTopic : Cause::kBadEvent;
      RETURN_IF_ERROR(Announce(held, cause, Caption(event, held)));
      Log(LogLevel::kError,
          absl::StrCat("held at event ", Caption(event, held), ": ", held.cause,
                       ". Nothing is lost. Fix the cause, or pass this one event with `walpost "
                       "skip --id ",
                       ShellWord(held.id), "`"),
          LogFields(event, held));
      next_announcement = clock_.Now() + kHoldReminder;
      announced = true;
    }
    RETURN_IF_ERROR(Pause(announced ? kLongestRetryPause : backoff.Next()));
    if (announced && clock_.Now() < next_attempt) continue;
    if (clock_.Now() >= next_retrial) {
      refusals_.convicted.erase(event.ref);
      next_retrial = clock_.Now() + kRetrialAfter;
    }
    ++attempts_;
    status_.CountRetry();
    fault = Attempt(event, ProcessAgain(event));
    pipeline_.ReleaseMemory();
    next_attempt = clock_.Now() + rest;
    if (HoldsStream(fault)) continue;
    if (fault.ok() && announced) LogInfo("event ", AsProse(held.id), " is sent; no longer held");
    return fault;
  }
}

absl::Status Dispatcher::HoldForAnswer(const HeldEvent& held,
                                       absl::FunctionRef<bool(const Journal&)> is_answered) {
  for (absl::Time next_announcement = absl::InfinitePast();;) {
    ASSIGN_OR_RETURN(const bool answered, LookForAnswer(is_answered));
    if (answered) break;
    if (clock_.Now() >= next_announcement) {
      RETURN_IF_ERROR(Announce(held, Cause::kBadEvent, held.id, /*needs_answer=*/true));
      LogError("held at event ", held.id, ": ", held.cause, ". Nothing is lost");
      next_announcement = clock_.Now() + kHoldReminder;
    }
    RETURN_IF_ERROR(Pause(kLongestRetryPause));
  }
  status_.Pass(held.event);
  return absl::OkStatus();
}

// Settles all that came before the event, and tells `walpost status` and the health check of it.
absl::Status Dispatcher::Announce(const HeldEvent& held, Cause cause, const std::string& caption,
                                  bool needs_answer) {
  RETURN_IF_ERROR(window_.Drain());
  RETURN_IF_ERROR(feed_.OnHold(held));
  RETURN_IF_ERROR(Reclassify(journal_.Write(HeldEntry(held)), Fault::kOutage));
  status_.Hold(held.event, {cause, absl::StrCat("held at event ", caption, ": ", held.cause),
                            held.id, needs_answer});
  return absl::OkStatus();
}

absl::Status Dispatcher::Pause(absl::Duration duration) {
  for (const absl::Time until = clock_.Now() + duration; clock_.Now() < until;) {
    RETURN_IF_ERROR(window_.Interruption());
    RETURN_IF_ERROR(window_.Wait(std::min(duration, absl::Milliseconds(100))));
  }
  return absl::OkStatus();
}

HeldEvent Dispatcher::DescribeHeldEvent(const Event& event, const absl::Status& fault) {
  std::string id;
  if (event.kind == Event::Kind::kChange) id = event.plan->EventId(*event.change);
  if (event.kind == Event::Kind::kMessage) id = pipeline_.EventId(*event.message);
  if (id.empty() || id.size() > kLongestQuoteBytes) id = event.ref.ToString();
  return {event.ref, std::move(id), AsProse(fault.message().substr(0, 2 * kLongestQuoteBytes))};
}

Json::Members Dispatcher::LogFields(const Event& event, const HeldEvent& held) {
  Json::Members fields = FailureFields(
      event, [&] { return ProcessAgain(event); }, held, attempts_);
  pipeline_.ReleaseMemory();
  return fields;
}

// A held feed looks for no pause, so one that a standby has stored is met here. The next session
// honours it.
absl::StatusOr<bool> Dispatcher::LookForAnswer(
    absl::FunctionRef<bool(const Journal&)> is_answered) {
  const absl::StatusOr<Journal> journal = ReadJournal(settings_, journal_);
  if (journal.ok() && journal->is_paused()) return RestartSession();
  return journal.ok() && is_answered(*journal);
}

absl::Status Dispatcher::SendDeadLetter(const Event& event, const HeldEvent& held) {
  if (event.kind == Event::Kind::kBegin || event.kind == Event::Kind::kCommit) {
    LogWarning("skipped the transaction marker ", Caption(event, held), ": ", held.cause);
    return absl::OkStatus();
  }
  if (dead_letter_limit_bytes_ == 0) {
    const absl::StatusOr<size_t> limit_bytes = journal_.Ensure(OwnTopic::kDeadLetters);
    if (!limit_bytes.ok()) return Reclassify(limit_bytes.status(), Fault::kTopic);
    dead_letter_limit_bytes_ = *limit_bytes;
  }
  DeadLetter letter = {.event = held, .origin = OriginOf(event)};
  if (const Output records = ProcessAgain(event); records.ok() && !records->empty()) {
    letter.topic = std::string(records->front().topic);
  }
  pipeline_.ReleaseMemory();
  letter.value =
      event.kind == Event::Kind::kChange
          ? DescribeChange(*event.table, *event.plan, *event.change, *event.provenance)
          : DescribeMessage(event.message->prefix, pipeline_.Keep(*event.message).value_or(""),
                            *event.provenance);
  const auto split = [&](absl::FunctionRef<absl::Status(const EncodedRecord&)> each) {
    return SplitDeadLetter(letter, settings_, dead_letter_limit_bytes_, each);
  };
  if (absl::Status status =
          split([&](const EncodedRecord& part) { return window_.Admit(part).status(); });
      !status.ok()) {
    dead_letter_limit_bytes_ = 0;
    return status;
  }
  // The row is in memory three times already, so the parts of its letter go one at a time.
  bool is_first = true;
  RETURN_IF_ERROR(split([&](const EncodedRecord& part) {
    if (!std::exchange(is_first, false)) RETURN_IF_ERROR(window_.Drain());
    return window_.Send(part, {RecordTag::Kind::kDeadLetter});
  }));
  letter.value = {};
  status_.CountDeadLetter();
  feed_.OnDeadLetter(held);
  if (window_.tracer() != nullptr) {
    window_.tracer()->DeadLettered(event,
                                   ProcessAgain(event).value_or(std::span<const EncodedRecord>()));
  }
  Log(LogLevel::kWarning,
      absl::StrCat("dead-lettered event ", Caption(event, held), " to ",
                   settings_.dead_letters.topic, ": ", held.cause),
      LogFields(event, held));
  return absl::OkStatus();
}

absl::Status Dispatcher::SendUnlessRefused(const Output& records, RecordTag::Kind kind,
                                           bool was_refused) {
  if (was_refused) {
    return absl::FailedPreconditionError(
        "the broker refused one; they stay off until walpost restarts");
  }
  RETURN_IF_ERROR(records.status());
  for (const EncodedRecord& record : *records) {
    RETURN_IF_ERROR(window_.Admit(record).status());
    RETURN_IF_ERROR(window_.Send(record, {kind}));
  }
  return absl::OkStatus();
}

absl::Status Dispatcher::SendNotification(const Notification& notification) {
  const absl::Time deadline = clock_.Now() + kNotificationTopicGrace;
  Backoff backoff(clock_, absl::Milliseconds(10), kLongestRetryPause);
  absl::Status fault;
  while (true) {
    fault = SendUnlessRefused(pipeline_.Notify(notification), RecordTag::Kind::kNotification,
                              refusals_.notification);
    if (window_.failed()) return window_.Interruption();
    if (Classify(fault) != Fault::kTopic || refusals_.notification_dropped ||
        clock_.Now() >= deadline)
      break;
    RETURN_IF_ERROR(Pause(backoff.Next()));
  }
  if (!std::exchange(refusals_.notification_dropped, !fault.ok()) && !fault.ok())
    LogWarning("cannot send notifications: ", fault.message(), ". Events go on without them");
  return absl::OkStatus();
}

absl::StatusOr<bool> Dispatcher::SendHeartbeat(const Provenance& provenance) {
  const absl::Status fault = SendUnlessRefused(pipeline_.Heartbeat(provenance),
                                               RecordTag::Kind::kHeartbeat, refusals_.heartbeat);
  if (window_.failed()) return window_.Interruption();
  failed_heartbeats_ = fault.ok() ? 0 : failed_heartbeats_ + 1;
  if (failed_heartbeats_ == kHeartbeatFailuresBeforeWarning)
    LogWarning("cannot send heartbeats: ", fault.message());
  return fault.ok();
}

}  // namespace walpost
