#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "tests/unit/engine/fake_clock.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/ports/journal_store.h"
#include "walpost/ports/record_sink.h"

namespace walpost {

// A broker that does as the test says, and notes what happens in `trace`. All that is unconfirmed
// is one batch. Words in an event's value decide its fate: "large" is not admitted, "doubtful" is
// admitted as that, and "refused" makes the broker refuse its batch.
class ScriptedKafka : public RecordSink, public JournalStore {
 public:
  static constexpr char kPositionTopic[] = "position";
  static constexpr char kDeadLetterTopic[] = "dead";

  explicit ScriptedKafka(const FakeClock& clock) : clock_(clock) {}

  absl::Status Open(DeliveryListener* listener, Transactions transactions) override {
    Close();
    listener_ = listener;
    transactional_ = transactions != Transactions::kNone;
    return absl::OkStatus();
  }
  void Close() override {
    batch_.clear();
    uncommitted_.clear();
    failure_ = absl::OkStatus();
  }
  absl::StatusOr<Admission> Admit(const EncodedRecord& record) override {
    if (record.topic == kPositionTopic || record.topic == kDeadLetterTopic) return Admission::kSure;
    if (clock_.elapsed() < topic_fault_until) return topic_fault;
    const absl::string_view value = record.value.value_or("");
    if (absl::StrContains(value, "large") || record.headers.size() > most_headers)
      return EventFault("too large");
    return absl::StrContains(value, "doubtful") ? Admission::kDoubtful : Admission::kSure;
  }
  absl::StatusOr<bool> Offer(const EncodedRecord& record, Ticket ticket) override {
    RETURN_IF_ERROR(failure_);
    batch_.push_back(Copy(record, ticket));
    most_unconfirmed = std::max(most_unconfirmed, batch_.size());
    return true;
  }
  absl::Status SendAlone(const EncodedRecord& record) override {
    RETURN_IF_ERROR(failure_);
    CHECK(batch_.empty());
    const Sent sent = Copy(record, Ticket{});
    trace.push_back("alone " + sent.label);
    if (!IsRefused(sent)) {
      Append(sent);
      return absl::OkStatus();
    }
    if (transactional_) failure_ = Outage("the transaction is aborted");
    return EventFault("refused");
  }
  absl::Status Poll(absl::Duration timeout, bool /*flush*/) override {
    clock_.Sleep(timeout);
    if (timeout == absl::ZeroDuration() || clock_.elapsed() < silent_until) return failure_;
    if (std::any_of(batch_.begin(), batch_.end(), IsRefused)) failure_ = Outage("refused a batch");
    for (const Sent& sent : std::exchange(batch_, {})) {
      if (failure_.ok()) {
        Append(sent);
        listener_->Confirmed(sent.ticket);
      } else {
        listener_->Refused(sent.ticket, EventFault("refused"));
      }
    }
    return failure_;
  }
  absl::Status Commit() override {
    RETURN_IF_ERROR(failure_);
    RETURN_IF_ERROR(commit_outcome);
    trace.emplace_back("commit");
    for (const Sent& sent : std::exchange(uncommitted_, {})) visible_.push_back(sent);
    return absl::OkStatus();
  }
  bool HoldsBack() const override { return holds_back; }
  size_t PartitionsInUse() const override { return 1; }
  bool IsFar() const override { return false; }
  absl::Time ThrottledUntil() const override { return absl::UnixEpoch() + throttled_until; }
  std::string Trouble() const override { return ""; }

  absl::StatusOr<size_t> Ensure(OwnTopic /*topic*/) override {
    RETURN_IF_ERROR(ensure_outcome);
    return 1 << 20;
  }
  absl::Status Read(const std::string& topic, int64_t /*tail*/, Visitor visitor) override {
    for (const Sent& sent : visible_) {
      if (sent.topic == topic) RETURN_IF_ERROR(visitor(sent.key, sent.value));
    }
    return absl::OkStatus();
  }
  absl::Status Write(const JournalEntry& entry) override {
    visible_.push_back(Copy(entry.ToRecord(kPositionTopic), Ticket{}));
    return absl::OkStatus();
  }

  // What a committed reader sees of events and dead letters.
  std::vector<std::string> Delivered() const {
    std::vector<std::string> labels;
    for (const Sent& sent : visible_) {
      if (sent.topic != kPositionTopic) labels.push_back(sent.label);
    }
    return labels;
  }

  // Their `traceparent` headers, or empty strings.
  std::vector<std::string> TraceParents() const {
    std::vector<std::string> parents;
    for (const Sent& sent : visible_) {
      if (sent.topic != kPositionTopic) parents.push_back(sent.trace_parent);
    }
    return parents;
  }

  // The durations count from the clock's start.
  absl::Duration silent_until;
  absl::Duration throttled_until;
  absl::Duration topic_fault_until;
  absl::Status topic_fault = TopicFault("no such topic");
  absl::Status commit_outcome;
  absl::Status ensure_outcome;
  bool holds_back = false;
  size_t most_headers = SIZE_MAX;

  std::vector<std::string> trace;
  size_t most_unconfirmed = 0;

 private:
  struct Sent {
    std::string topic;
    std::string key;
    std::string value;
    std::string label;  // An event's value, or else the topic.
    Ticket ticket;
    std::string trace_parent;
  };

  static Sent Copy(const EncodedRecord& record, Ticket ticket) {
    const bool own = record.topic == kPositionTopic || record.topic == kDeadLetterTopic;
    const std::string value(record.value.value_or(""));
    Sent sent = {std::string(record.topic), std::string(record.key.value_or("")), value,
                 own ? std::string(record.topic) : value, ticket};
    for (const EncodedHeader& header : record.headers) {
      if (header.name == "traceparent") sent.trace_parent += std::string(*header.value);
    }
    return sent;
  }
  static bool IsRefused(const Sent& sent) { return absl::StrContains(sent.label, "refused"); }
  void Append(const Sent& sent) {
    trace.push_back("confirm " + sent.label);
    (transactional_ ? uncommitted_ : visible_).push_back(sent);
  }

  const FakeClock& clock_;
  DeliveryListener* listener_ = nullptr;
  bool transactional_ = false;
  absl::Status failure_;
  std::vector<Sent> batch_;
  std::vector<Sent> uncommitted_;
  std::vector<Sent> visible_;
};

}  // namespace walpost
