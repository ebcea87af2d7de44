#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "walpost/relay/courier.h"
#include "walpost/relay/parts.h"

namespace walpost {

// What the brokers refused. A refusal ends the producer, so this outlives it. Each event of a
// refused batch is a suspect and is sent alone the next time; only one refused alone is convicted.
struct Refusals {
  // Takes in what a session's courier was refused.
  void Suspect(const std::vector<Courier::Refusal>& refused);

  std::set<EventRef> suspects;
  std::map<EventRef, absl::Status> convicted;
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
  // `progress` is null during a snapshot, which has no position to store on the way.
  Dispatcher(const Parts& parts, Courier& courier, Refusals& refusals, const Progress* progress)
      : parts_(parts), courier_(courier), refusals_(refusals), progress_(progress) {}

  // Returns OK once the event's records or its dead letter are sent. Until then it holds: the call
  // lasts until the cause is mended, a person consents, or the session must end.
  absl::Status Deliver(const Event& event);

  // Lets the pipeline see an event that was delivered before, for its transaction counts.
  void Repeat(const Event& event) { Process(event).IgnoreError(); }

  // Whether a heartbeat went out. One that cannot is dropped: it must not stop the events.
  absl::StatusOr<bool> SendHeartbeat(const Provenance& provenance);

  // Optional. Told when an event is held, with all before it confirmed, or is dead-lettered.
  std::function<absl::Status(const HeldEvent& event, bool dead_lettered)> on_bad_event;

 private:
  Output Process(const Event& event);
  Output ProcessAgain(const Event& event);
  absl::Status Attempt(const Event& event, const Output& records);
  absl::Status SendAlone(std::span<const EncodedRecord> records, EventRef ref);
  absl::Status Hold(const Event& event, absl::Status verdict);
  absl::Status Announce(const Event& event, const HeldEvent& held);
  absl::Status SendDeadLetter(const Event& event, const HeldEvent& held);
  HeldEvent Name(const Event& event, const absl::Status& verdict);
  bool HasConsent(const HeldEvent& held);

  Parts parts_;
  Courier& courier_;
  Refusals& refusals_;
  const Progress* progress_;
  size_t dead_letter_limit_bytes_ = 0;
  int attempts_ = 0;  // At the event that is held.
  int failed_heartbeats_ = 0;
};

}  // namespace walpost
