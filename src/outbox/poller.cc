#include "walpost/outbox/poller.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/engine/engine.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/engine/session.h"
#include "walpost/feed/row_hash.h"
#include "walpost/outbox/outbox.h"
#include "walpost/outbox/pending_rows.h"
#include "walpost/outbox/poll_lock.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

constexpr absl::Duration kStandbyPause = absl::Milliseconds(200);
// Our own last session may have the lock for a moment; that is not worth a line in the log.
constexpr absl::Duration kAnnounceStandbyAfter = absl::Milliseconds(500);
// Lets a few rows gather under a steady load.
constexpr absl::Duration kBusyPause = absl::Milliseconds(5);
// An open transaction holds up VACUUM and DDL, so none lasts through an outage of Kafka.
constexpr absl::Duration kLongestClaim = absl::Seconds(4);
constexpr absl::Duration kCountInterval = absl::Seconds(1);
constexpr absl::Duration kInventoryInterval = absl::Seconds(10);
// Counting, and listing the tables, each take this share of the time at most.
constexpr int kChorePausePerCost = 20;
constexpr size_t kMostWaitingKeys = 10'000;

// The server ends the session of a relay that is frozen or cut off, and a standby takes over. A
// live relay is heard from every few seconds. The last setting is for a server that is not idle,
// but stuck in sending a batch.
constexpr char kLease[] =
    "SET idle_session_timeout = '30s'; SET idle_in_transaction_session_timeout = '30s'; "
    "SET tcp_user_timeout = '30s'";

class PollSession : public Feed {
 public:
  explicit PollSession(const Parts& parts) : parts_(parts) {}

  absl::Status Start(Session& session) override;
  absl::StatusOr<Pumped> Pump() override;
  absl::Status Finish(absl::Status cause) override {
    flight_.reset();
    polled_.clear();
    sql_.reset();
    return cause;
  }
  absl::Status Maintain() override;
  absl::Status OnHold(const HeldEvent& event) override;
  void OnDeadLetter(const HeldEvent& event) override {
    flight_.value().dead_letter_cause = event.cause;
  }

 private:
  // A batch on its way.
  struct Flight {
    PendingRows& pending;
    absl::Time start;
    RowRef current;
    std::vector<RowRef> sent;  // Not yet marked, as are the next.
    std::vector<std::pair<RowRef, std::string>> dead_letters;
    bool held = false;
    std::optional<std::string> dead_letter_cause;  // Of the current row.
  };

  absl::Status Connect();
  absl::Status AwaitTurn();
  absl::Status StorePosition();
  absl::StatusOr<int64_t> PollTable(PendingRows& pending);
  absl::StatusOr<bool> SendBatch(const PendingRows::Batch& batch, int64_t& sent_rows);
  absl::StatusOr<bool> MustWait(const PendingRows::Row& row, const Event& event);
  absl::Status MarkSent();
  absl::Status CountBacklog();
  absl::Status WatchTables();
  absl::Status Pause(absl::Duration duration);

  Parts parts_;
  Session* session_ = nullptr;
  std::vector<PendingRows> polled_;
  std::optional<Connection> sql_;
  std::vector<OutboxTable> tables_;
  std::optional<Flight> flight_;
  // The keys of rows that others have locked. Their later rows wait for the next list.
  absl::flat_hash_set<std::pair<std::string, std::string>> waiting_keys_;
  absl::Time next_count_ = absl::InfinitePast();
  absl::Time next_inventory_;
};

absl::Status PollSession::Start(Session& session) {
  session_ = &session;
  RETURN_IF_ERROR(Connect());
  RETURN_IF_ERROR(AwaitTurn());
  RETURN_IF_ERROR(CountBacklog());
  RETURN_IF_ERROR(session.window.Open(Transactions::kNone));
  RETURN_IF_ERROR(StorePosition());
  std::vector<std::string> names;
  for (const OutboxTable& table : tables_) {
    polled_.emplace_back(*sql_, table, parts_.clock);
    names.push_back(table.name());
  }
  LogInfo("polling ", absl::StrJoin(names, ", "));
  parts_.connector_status.Enter(Phase::kStarting);  // Ends a hold: its row may be gone.
  parts_.connector_status.Enter(Phase::kPolling);
  return absl::OkStatus();
}

absl::StatusOr<Feed::Pumped> PollSession::Pump() {
  const absl::Duration interval = parts_.settings.outbox.poll_interval;
  const absl::Time start = parts_.clock.Now();
  int64_t sent_rows = 0;
  for (PendingRows& pending : polled_) {
    ASSIGN_OR_RETURN(const int64_t rows, PollTable(pending));
    sent_rows += rows;
  }
  if (sent_rows == 0) parts_.connector_status.event_metrics.Forget();
  // Without an index even an empty poll is dear, so rest for as long as it took.
  const absl::Duration rest = std::max(interval, parts_.clock.Now() - start);
  RETURN_IF_ERROR(WatchTables());
  RETURN_IF_ERROR(Pause(sent_rows > 0 ? std::min(interval, kBusyPause) : rest));
  return Pumped::kMore;
}

absl::Status PollSession::Connect() {
  ASSIGN_OR_RETURN(sql_, Connection::OpenPrimary(parts_.settings.database, parts_.clock));
  ASSIGN_OR_RETURN(tables_, OutboxTable::ReadAll(*sql_, parts_.settings, parts_.pipeline));
  next_inventory_ = parts_.clock.Now() + kInventoryInterval;
  for (const OutboxTable& table : tables_) RETURN_IF_ERROR(PendingRows::Check(*sql_, table));
  return sql_->Query(kLease).status();
}

absl::Status PollSession::AwaitTurn() {
  const std::string& slot_name = parts_.settings.database.slot_name;
  absl::Time announce_at = parts_.clock.Now() + kAnnounceStandbyAfter;
  while (!parts_.clock.stop_requested()) {
    // A poller must not set back the position of a relay that has moved on to the slot.
    ASSIGN_OR_RETURN(const Rows slot,
                     sql_->Query("SELECT active FROM pg_replication_slots WHERE slot_name = $1 AND "
                                 "database = current_database()",
                                 {slot_name}));
    const bool streams = slot.Boolean(0, "active");
    ASSIGN_OR_RETURN(const bool taken, streams ? false : TryPollLocks(*sql_, tables_));
    if (taken && !slot.empty()) {
      LogWarning("the replication slot ", slot_name, " keeps WAL that polling never reads. Unless ",
                 "you are about to use it, run: SELECT pg_drop_replication_slot(",
                 QuoteLiteral(slot_name), ");");
    }
    if (taken) return absl::OkStatus();
    if (parts_.clock.Now() >= announce_at) {
      LogInfo("waiting as a standby: another relay ",
              streams ? absl::StrCat("streams from the slot ", slot_name) : "polls the outbox");
      announce_at = absl::InfiniteFuture();
      parts_.connector_status.Enter(Phase::kStandby);
    }
    parts_.clock.Sleep(kStandbyPause);
  }
  return absl::CancelledError("stop requested");
}

// Polling needs no position. This one tells a later relay on the slot to send the pending rows.
absl::Status PollSession::StorePosition() {
  RETURN_IF_ERROR(parts_.sink.Ensure(OwnTopic::kPosition).status());
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(parts_.settings, parts_.sink));
  const DatabaseSettings& database = parts_.settings.database;
  if (const auto position = PollingPosition(journal.position, database.name, database.slot_name))
    RETURN_IF_ERROR(session_->checkpointer.Store(*position));
  if (!journal.held || journal.held->event == EventRef{}) return absl::OkStatus();
  return parts_.sink.Write(HeldEntry({}));
}

absl::StatusOr<int64_t> PollSession::PollTable(PendingRows& pending) {
  int64_t sent_rows = 0;
  waiting_keys_.clear();
  for (bool first = true, more = true; more; first = false) {
    RETURN_IF_ERROR(session_->window.Interruption());
    ASSIGN_OR_RETURN(const PendingRows::Batch batch, pending.Claim(first));
    flight_.emplace(Flight{pending, parts_.clock.Now()});
    const absl::StatusOr<bool> whole = SendBatch(batch, sent_rows);
    // What Kafka has is marked even if the session must end.
    RETURN_IF_ERROR(session_->window.Drain());
    if (const absl::Status marked = MarkSent(); !marked.ok()) {
      // An earlier failure may have spoilt the transaction, and then says more.
      const absl::Status earlier = whole.ok() ? session_->window.Interruption() : whole.status();
      return earlier.ok() ? marked : earlier;
    }
    RETURN_IF_ERROR(pending.Release());
    RETURN_IF_ERROR(whole.status());
    const bool was_held = flight_->held;
    flight_.reset();
    if (was_held) RETURN_IF_ERROR(parts_.sink.Write(HeldEntry({})));
    RETURN_IF_ERROR(CountBacklog());
    more = *whole && !batch.is_last && !batch.list_is_stale;
  }
  return sent_rows;
}

// False if it stopped early, so that the rest must be listed anew.
absl::StatusOr<bool> PollSession::SendBatch(const PendingRows::Batch& batch, int64_t& sent_rows) {
  Flight& flight = flight_.value();
  const OutboxTable& table = flight.pending.table();
  const int64_t now_us = parts_.clock.WallTimeUs();
  for (const PendingRows::Row& row : batch.rows) {
    // Once the locks are given up, the rows may no longer be what was read.
    if (!flight.pending.holds_locks()) return false;
    const Change change = {.after = row.cells};
    const Provenance provenance = ProvenanceOf(row.ref, now_us);
    const Event event = {Event::Kind::kChange, RefOfRow(table.table, row.cells),
                         &provenance,          &table.table,
                         table.plan.get(),     &change};
    if (!row.claimed || !waiting_keys_.empty()) [[unlikely]] {
      const absl::StatusOr<bool> waits = MustWait(row, event);
      if (!waits.ok() || waiting_keys_.size() > kMostWaitingKeys) return false;
      if (*waits) continue;
    }
    flight.current = row.ref;
    RETURN_IF_ERROR(session_->dispatcher.Deliver(event));
    ++sent_rows;
    if (std::optional<std::string> cause = std::exchange(flight.dead_letter_cause, {})) {
      flight.dead_letters.emplace_back(flight.current, *std::move(cause));
    } else {
      flight.sent.push_back(flight.current);
    }
  }
  return true;
}

// Passing over a locked row must not let later rows of its key overtake it. An error means that its
// key is unknown.
absl::StatusOr<bool> PollSession::MustWait(const PendingRows::Row& row, const Event& event) {
  const Output records = event.plan->Process(*event.change, *event.provenance);
  if (!records.ok()) return row.claimed ? absl::StatusOr<bool>(false) : records.status();
  bool waits = !row.claimed;
  for (const EncodedRecord& record : *records) {
    if (!record.key) continue;
    std::pair key(std::string(record.topic), std::string(*record.key));
    waits |= waiting_keys_.contains(key);
    if (waits) waiting_keys_.insert(std::move(key));
  }
  return waits;
}

// All that was sent must be confirmed.
absl::Status PollSession::MarkSent() {
  CHECK(session_->window.idle());
  Flight& flight = flight_.value();
  RETURN_IF_ERROR(flight.pending.MarkPublished(flight.sent));
  for (const auto& [row, cause] : flight.dead_letters)
    RETURN_IF_ERROR(flight.pending.MarkDeadLettered(row, cause));
  flight.sent.clear();
  flight.dead_letters.clear();
  return absl::OkStatus();
}

absl::Status PollSession::OnHold(const HeldEvent& event) {
  Flight& flight = flight_.value();
  flight.held = true;
  RETURN_IF_ERROR(MarkSent());
  RETURN_IF_ERROR(flight.pending.NoteFailure(flight.current, event.cause));
  return flight.pending.Release();
}

// Runs every few seconds, wherever the courier waits. An error ends the session.
absl::Status PollSession::Maintain() {
  RETURN_IF_ERROR(sql_->Query("SELECT").status());
  if (flight_ && flight_->held) {
    ASSIGN_OR_RETURN(const bool unchanged, flight_->pending.IsUnchanged(flight_->current));
    if (!unchanged) return RestartSession("the row that was held has changed");
  } else if (flight_ && flight_->pending.holds_locks() &&
             parts_.clock.Now() > flight_->start + kLongestClaim) {
    const std::string trouble = parts_.sink.Trouble();
    RowRef& first = flight_->sent.empty() ? flight_->current : flight_->sent.front();
    RETURN_IF_ERROR(flight_->pending.NoteFailure(
        first,
        absl::StrCat("Kafka has not confirmed it yet", trouble.empty() ? "" : ": ", trouble)));
    RETURN_IF_ERROR(flight_->pending.Release());
  }
  // A claim turns off the plans that counting needs.
  return flight_ && flight_->pending.holds_locks() ? absl::OkStatus() : CountBacklog();
}

absl::Status PollSession::CountBacklog() {
  const absl::Time start = parts_.clock.Now();
  if (start < next_count_ || parts_.clock.stop_requested()) return absl::OkStatus();
  ConnectorStatus::Backlog total;
  for (const OutboxTable& table : tables_) {
    ASSIGN_OR_RETURN(const ConnectorStatus::Backlog backlog, PendingRows::Count(*sql_, table));
    total.rows += backlog.rows;
    if (backlog.oldest_us != 0 && (total.oldest_us == 0 || backlog.oldest_us < total.oldest_us))
      total.oldest_us = backlog.oldest_us;
  }
  parts_.connector_status.Report(total);
  next_count_ = start + std::max(kCountInterval, kChorePausePerCost * (parts_.clock.Now() - start));
  return absl::OkStatus();
}

absl::Status PollSession::WatchTables() {
  const absl::Time start = parts_.clock.Now();
  if (start < next_inventory_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Inventory inventory, Inventory::Read(*sql_, parts_.settings));
  next_inventory_ =
      start + std::max(kInventoryInterval, kChorePausePerCost * (parts_.clock.Now() - start));
  const auto same = [](const Inventory::Captured& now, const OutboxTable& known) {
    return now.table.oid == known.catalog.oid;
  };
  return std::equal(inventory.captured().begin(), inventory.captured().end(), tables_.begin(),
                    tables_.end(), same)
             ? absl::OkStatus()
             : RestartSession("the captured tables have changed");
}

absl::Status PollSession::Pause(absl::Duration duration) {
  const absl::Time until = parts_.clock.Now() + duration;
  do {
    RETURN_IF_ERROR(session_->window.Interruption());
    parts_.clock.Sleep(std::min(until - parts_.clock.Now(), absl::Milliseconds(100)));
    RETURN_IF_ERROR(session_->window.Wait(absl::ZeroDuration()));
  } while (parts_.clock.Now() < until);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunPoller(const Parts& parts) {
  PollSession feed(parts);
  return Engine(parts.settings, parts.clock, parts.pipeline, parts.sink, parts.sink,
                parts.connector_status)
      .Run(feed);
}

}  // namespace walpost
