#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "walpost/base/json.h"
#include "walpost/config/settings.h"
#include "walpost/engine/checkpointer.h"
#include "walpost/engine/send_window.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/ports/journal_store.h"

namespace walpost {

// What the brokers refused. A record that they may refuse is sent alone, at little cost. But a
// refusal that nobody foresaw is of a whole batch and ends the session, so this outlives it. Each
// event of that batch is a suspect, and is sent alone the next time. Only one refused alone is
// convicted.
struct Refusals {
  // Takes in what a session's producer was refused.
  void Suspect(const std::vector<SendWindow::Refusal>& refused);

  std::set<EventRef> suspects;
  std::map<EventRef, absl::Status> convicted;
  bool heartbeat = false;
  bool notification = false;
  bool notification_dropped = false;  // The last one could not be sent, and the log has said so.
};

// One change, logical message or transaction marker on its way to Kafka. It borrows everything.
struct Event {
  enum class Kind { kChange, kMessage, kBegin, kCommit };

  Kind kind = Kind::kChange;
  EventRef ref;
  const Provenance* provenance = nullptr;
  const Table* table = nullptr;  // With `plan` and `change`, for kChange.
  Plan* plan = nullptr;
  const Change* change = nullptr;
  const LogicalMessage* message = nullptr;  // For kMessage.
};

// Runs events through the pipeline and decides the fate of the bad ones. One thread.
class Dispatcher {
 public:
  Dispatcher(const Settings& settings, const Clock& clock, Pipeline& pipeline, SendWindow& window,
             Checkpointer& checkpointer, JournalStore& journal, ConnectorStatus& status, Feed& feed,
             Refusals& refusals)
      : settings_(settings),
        clock_(clock),
        pipeline_(pipeline),
        window_(window),
        checkpointer_(checkpointer),
        journal_(journal),
        status_(status),
        feed_(feed),
        refusals_(refusals) {}

  // Returns OK once the event's records or its dead letter are sent. Until then it holds: the call
  // lasts until the cause is fixed, a person consents, or the session must end.
  absl::Status Deliver(const Event& event);

  // Lets the pipeline see an event that was delivered before, for its transaction counts.
  void Repeat(const Event& event);

  // Whether a heartbeat went out. One that cannot is dropped: it must not stop the events.
  absl::StatusOr<bool> SendHeartbeat(const Provenance& provenance);

  // One that cannot be sent is dropped too, but only after a wait for its topic to be created.
  absl::Status SendNotification(const Notification& notification);

  // Holds at a change that the feed cannot make an event of, until `is_answered` finds a person's
  // answer in the journal or the session must end. `held.cause` says how to answer.
  absl::Status HoldForAnswer(const HeldEvent& held,
                             absl::FunctionRef<bool(const Journal&)> is_answered);

  // When an event of many megabytes last passed in this session, if one has.
  std::optional<absl::Time> huge_event_at() const { return huge_event_at_; }

 private:
  // Waits for as long as a schema registry does not answer.
  Output Process(const Event& event);
  Output ProcessOnce(const Event& event);
  Output AwaitRegistry(const Event& event, absl::Status fault);
  Output ProcessAgain(const Event& event);
  absl::Status Attempt(const Event& event, const Output& records);
  Output Trace(const Event& event, std::span<const EncodedRecord> records);
  absl::Status SendUnlessRefused(const Output& records, RecordTag::Kind kind, bool was_refused);
  absl::Status SendAlone(std::span<const EncodedRecord> records, EventRef ref);
  absl::Status ReopenTransactions();
  absl::Status Hold(const Event& event, absl::Status fault);
  absl::Status Announce(const HeldEvent& held, Cause cause, const std::string& caption,
                        bool needs_answer = false);
  absl::Status Pause(absl::Duration duration);
  absl::Status SendDeadLetter(const Event& event, const HeldEvent& held);
  HeldEvent DescribeHeldEvent(const Event& event, const absl::Status& fault);
  Json::Members LogFields(const Event& event, const HeldEvent& held);
  absl::StatusOr<bool> LookForAnswer(absl::FunctionRef<bool(const Journal&)> is_answered);

  const Settings& settings_;
  const Clock& clock_;
  Pipeline& pipeline_;
  SendWindow& window_;
  Checkpointer& checkpointer_;
  JournalStore& journal_;
  ConnectorStatus& status_;
  Feed& feed_;
  Refusals& refusals_;
  size_t dead_letter_limit_bytes_ = 0;
  bool convicted_in_session_ = false;  // Of the event in hand.
  int attempts_ = 0;                   // At the event that is held.
  int failed_heartbeats_ = 0;
  std::optional<absl::Time> huge_event_at_;
};

}  // namespace walpost
