#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "walpost/position/ledger.h"
#include "walpost/position/progress.h"
#include "walpost/relay/parts.h"

namespace walpost {

// Carries records to Kafka within a memory budget, then stores the position, then acknowledges it:
// always in that order. It lives as long as one producer. One thread.
class Courier : public DeliveryListener {
 public:
  // What unconfirmed records may take. One record is always admitted, whatever its size.
  static constexpr size_t kBudgetBytes = 6 << 20;

  struct Refusal {
    EventRef event;
    absl::Status verdict;
  };

  explicit Courier(const Parts& parts) : parts_(parts) {}
  ~Courier() override { parts_.connector_status.event_metrics.Abandon(); }

  // The sink's verdict on a record, once the brokers answer.
  absl::Status Admit(const EncodedRecord& record);
  // Sends an admitted record. Waits while too much is unconfirmed.
  absl::Status Send(const EncodedRecord& record, EventRef event);
  // Waits until all that was sent is confirmed.
  absl::Status Drain();

  // Stores `position` after all that was sent, and waits. Later positions differ only in the
  // cursor.
  absl::Status Store(const Position& position);
  // Takes `position` as stored already.
  void Resume(const Position& position);
  const Position& stored() const { return stored_; }

  // From here on the stream is open, and its failure or a change to the publication is noticed.
  void Watch() { watching_ = true; }
  // Without a stream: `check` runs every few seconds instead, and its error loses the source.
  void Watch(std::function<absl::Status()> check) {
    check_source_ = std::move(check);
    watching_ = true;
  }
  void Unwatch() { watching_ = false; }

  // Call often, between changes. Stores and acknowledges `progress` when that is due.
  absl::Status Tick(const Progress& progress, bool caught_up);
  // The same at once, and waits.
  absl::Status Checkpoint(const Progress& progress);
  // Sends waiting records without filling their batches. False if there were none.
  absl::StatusOr<bool> Hurry();
  // Serves reports and watches both servers for up to `timeout`.
  absl::Status Wait(absl::Duration timeout, bool flush = false);

  // Why the session should end at the next boundary between changes, if it should.
  absl::Status Interruption() const;
  // The source has failed. What was sent can still be confirmed and its position stored.
  // Returns the first cause, since later ones only follow from it.
  absl::Status LoseSource(const absl::Status& cause);

  // Whether the sink has failed or data is at stake, so that no position may be stored.
  bool broken() const { return !failure_.ok(); }
  bool idle() const { return ledger_.empty() && !uncommitted_; }
  const std::vector<Refusal>& refusals() const { return refusals_; }

  void Confirmed(Ticket ticket) override;
  void Refused(Ticket ticket, const absl::Status& verdict) override;

 private:
  struct PendingStore {
    Ticket ticket;
    Position position;
  };

  absl::Status Fail(const absl::Status& status);
  absl::Status Retry(absl::FunctionRef<absl::Status()> call);
  absl::Status WatchSink(bool waiting);
  absl::Status WatchPublication();
  absl::Status BeginStore(const Position& position);
  Position WithCursor(const Cursor& cursor) const;
  void Acknowledge(const Progress& progress);

  Parts parts_;
  std::function<absl::Status()> check_source_;
  Ledger ledger_;
  Position stored_;
  std::optional<PendingStore> storing_;
  Lsn acknowledged_;
  int64_t report_time_us_ = 0;  // Read once for each run of delivery reports.
  bool uncommitted_ = false;    // Exactly-once: a transaction is open.
  bool watching_ = false;
  bool sent_since_mark_ = false;
  bool sent_since_hurry_ = false;
  bool confirmed_since_watch_ = false;
  absl::Status failure_;
  absl::Status source_failure_;
  absl::Status restart_;
  std::vector<Refusal> refusals_;
  absl::Time last_mark_ = absl::InfinitePast();
  absl::Time hurry_until_ = absl::InfinitePast();
  absl::Time next_stream_check_ = absl::InfinitePast();
  absl::Time next_publication_check_ = absl::InfinitePast();
  absl::Time next_probe_ = absl::InfiniteFuture();
  absl::Time stalled_since_ = absl::InfiniteFuture();
  absl::Duration stall_reported_;
  absl::Time stop_deadline_ = absl::InfiniteFuture();
};

}  // namespace walpost
