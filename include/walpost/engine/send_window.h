#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/engine/connector_status.h"
#include "walpost/engine/feed.h"
#include "walpost/engine/ledger.h"
#include "walpost/engine/send_budget.h"
#include "walpost/engine/stall_monitor.h"
#include "walpost/engine/tracer.h"
#include "walpost/ports/record_sink.h"

namespace walpost {

// The records that Kafka has yet to confirm, within a memory budget. Every wait for the brokers
// goes through here, so this is also where the feed gets its turn to maintain itself, and where a
// session learns that it must end. It owns the sink's producer from Open() on. One thread.
class SendWindow : private DeliveryListener {
 public:
  struct Refusal {
    RecordTag tag;
    absl::Status fault;
  };

  // With no `budget`, it has one to itself. `tracer` is null unless spans are exported.
  SendWindow(const Clock& clock, RecordSink& sink, ConnectorStatus& status,
             SendBudget* budget = nullptr, Tracer* tracer = nullptr)
      : clock_(clock),
        sink_(sink),
        status_(status),
        tracer_(tracer),
        stalls_(sink, status),
        share_(budget != nullptr ? *budget : own_budget_) {}
  SendWindow(const SendWindow&) = delete;
  SendWindow& operator=(const SendWindow&) = delete;
  ~SendWindow() override;

  absl::Status Open(Transactions transactions);
  // Replaces the producer, which must be idle. With transactions that fences all others again.
  absl::Status Reopen() { return Fail(Open(transactions_)); }
  bool transactional() const { return transactions_ != Transactions::kNone; }

  // Whether the record can be sent, once the brokers answer. See RecordSink::Admit().
  absl::StatusOr<Admission> Admit(const EncodedRecord& record);
  // Sends an admitted record. Waits while too much is unconfirmed, though one record may always go,
  // whatever its size.
  absl::Status Send(const EncodedRecord& record, RecordTag tag);
  // Sends an admitted record after all others are confirmed, and waits. If the broker refuses it,
  // that is the result. With transactions the producer is then spent: Reopen(), or end the session.
  absl::Status SendAlone(const EncodedRecord& record, RecordTag tag);
  // Waits until all that was sent is confirmed.
  absl::Status Drain();
  // Drains, and commits the open transaction if there is one.
  absl::Status Commit();
  // For a feed with nothing more to send: has waiting records go without filling their batches.
  // False if there were none.
  absl::StatusOr<bool> FlushIfCaughtUp();
  // Serves delivery reports for up to `timeout`. It may call Feed::Maintain().
  absl::Status Wait(absl::Duration timeout, bool flush = false);

  // From now on waits call `feed`'s Maintain(), until it fails or this is called with null.
  void Maintain(Feed* feed) { feed_ = feed; }

  // Why the session should end at the next boundary between events, if it should.
  absl::Status Interruption() const;
  // Asks for that. What was sent can still be confirmed and its position stored. Returns the first
  // cause, since later ones only follow from it.
  absl::Status Interrupt(const absl::Status& cause);
  // The sink has failed or data is at stake, so that nothing more may be sent or stored. Does
  // nothing if `status` is OK, and otherwise returns the first such failure.
  absl::Status Fail(const absl::Status& status);
  bool failed() const { return !failure_.ok(); }

  bool idle() const { return ledger_.empty() && !uncommitted_; }
  bool uncommitted() const { return uncommitted_; }
  // Counts all records but the journal's.
  uint64_t records_sent() const { return records_sent_; }
  const std::vector<Refusal>& refusals() const { return refusals_; }
  Ledger& ledger() { return ledger_; }
  Tracer* tracer() { return tracer_; }

 private:
  void Confirmed(Ticket ticket) override;
  void Refused(Ticket ticket, const absl::Status& fault) override;

  Ticket Issue(const EncodedRecord& record, size_t size_bytes, RecordTag tag);
  absl::Status RetryWhileUnanswered(absl::FunctionRef<absl::Status()> call);
  absl::Status AfterWait(bool awaits_brokers);

  const Clock& clock_;
  RecordSink& sink_;
  ConnectorStatus& status_;
  Tracer* tracer_;
  StallMonitor stalls_;
  SendBudget own_budget_;
  SendBudget::Share share_;
  Ledger ledger_;
  Feed* feed_ = nullptr;
  Transactions transactions_ = Transactions::kNone;
  bool uncommitted_ = false;
  uint64_t records_sent_ = 0;
  uint64_t records_flushed_ = 0;
  int64_t report_time_us_ = 0;  // Read once for each run of delivery reports.
  absl::Status failure_;
  absl::Status interruption_;
  std::vector<Refusal> refusals_;
  absl::Time flush_until_ = absl::InfinitePast();
  absl::Time release_until_ = absl::InfinitePast();
  absl::Time next_maintenance_ = absl::InfinitePast();
  absl::Time stop_deadline_ = absl::InfiniteFuture();
};

}  // namespace walpost
