#include "walpost/feed/polling_feed.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/failpoint.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/engine/engine.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/engine/session.h"
#include "walpost/feed/catalog_keeper.h"
#include "walpost/feed/known_tables.h"
#include "walpost/feed/pipeline_rules.h"
#include "walpost/feed/row_hash.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

// Lets a few rows gather under a steady load.
constexpr absl::Duration kBusyPause = absl::Milliseconds(5);
// An open transaction holds up VACUUM and DDL, so none lasts through an outage of Kafka.
constexpr absl::Duration kLongestClaim = absl::Seconds(4);
constexpr absl::Duration kInventoryInterval = absl::Seconds(10);
// After listing the tables, rest this many times as long as it took.
constexpr int kChorePausePerCost = 20;
constexpr size_t kMostWaitingKeys = 10'000;
constexpr int kMostMarkFailures = 10;

}  // namespace

absl::Status PollingFeed::Start(Session& session) {
  session_ = &session;
  RETURN_IF_ERROR(database_.Connect());
  RETURN_IF_ERROR(OpenTables());
  ASSIGN_OR_RETURN(const bool was_standby, AwaitTurn(clock_, status_, journal_,
                                                     [&] { return database_.TryToLead(known_); }));
  must_reload_ = was_standby && config_.MustReloadToTakeOver();
  if (must_reload_) return StopRequested();
  next_count_ = absl::InfinitePast();
  RETURN_IF_ERROR(CountBacklog());
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(settings_, journal_));
  RETURN_IF_ERROR(HonourPause(journal, status_));
  kafka_.Reset();
  RETURN_IF_ERROR(RecallTables(journal.position, was_standby));
  // The turn is a lock on each table, so other tables need another.
  if (TablesHaveChanged()) return RestartSession();
  RETURN_IF_ERROR(database_.CheckTableCount(known_.size()));
  RETURN_IF_ERROR(session.window.Open(Transactions::kNone));
  RETURN_IF_ERROR(journal_.Ensure(OwnTopic::kPosition).status());
  RETURN_IF_ERROR(StoreTables());
  if (journal.held && journal.held->event != EventRef{}) RETURN_IF_ERROR(EndHold(std::nullopt));
  LogInfo("polling ", absl::StrJoin(known_, ", ", [](std::string* out, const TableIdentity& table) {
            absl::StrAppend(out, table.current_name.QualifiedName());
            if (table.current_name != table.name)
              absl::StrAppend(out, " as ", table.name.QualifiedName());
          }));
  status_.Enter(
      ConnectorState::kStarting);  // Ends a hold of the last session, whose row may be gone.
  status_.Enter(ConnectorState::kPolling);
  return absl::OkStatus();
}

absl::Status PollingFeed::OpenTables() {
  ASSIGN_OR_RETURN(known_, database_.FindTables(known_));
  next_inventory_ = clock_.Now() + kInventoryInterval;
  for (const TableIdentity& identity : known_) {
    ASSIGN_OR_RETURN(std::unique_ptr<PendingRows> rows, database_.Open(identity));
    std::unique_ptr<Plan> plan = pipeline_.Compile(rows->table().table);
    tables_.push_back({identity, std::move(rows), std::move(plan)});
  }
  return absl::OkStatus();
}

// Adds the tables that earlier relays have stored. What this process has seen may not be stored
// yet, and counts too, unless another relay has been polling since and knows better.
absl::Status PollingFeed::RecallTables(const std::optional<Position>& position, bool was_standby) {
  position_ = position;
  catalog_ = Catalog(settings_);
  std::vector<TableIdentity> known = was_standby ? std::vector<TableIdentity>() : known_;
  if (position && position->catalog_digest != 0) {
    ASSIGN_OR_RETURN(catalog_, ReadCatalog(settings_, journal_, position->catalog_digest));
    std::ranges::copy(KnownTablesOf(catalog_, *position), std::back_inserter(known));
  }
  ASSIGN_OR_RETURN(known_, database_.FindTables(known));
  return absl::OkStatus();
}

// Polling itself needs no position. This one goes with the catalog, and tells a later relay on the
// slot to send the rows that are still pending.
absl::Status PollingFeed::StoreTables() {
  if (known_.empty()) return absl::OkStatus();
  RememberTables(known_, catalog_);
  for (const PolledTable& table : tables_)
    RETURN_IF_ERROR(CheckHiddenColumns(table.rows->table(), PipelineRules(pipeline_), catalog_));
  Checkpointer& checkpointer = session_->checkpointer;
  for (const JournalEntry& entry : catalog_.TakeChanges())
    RETURN_IF_ERROR(checkpointer.Append(entry));
  const DatabaseSettings& database = settings_.database;
  const Position position = WithCatalog(
      PollingPosition(position_, known_.front().system_id, database.name, database.slot_name),
      catalog_.digest());
  if (std::exchange(position_, position) == position) return session_->window.Drain();
  return checkpointer.Store(position);
}

bool PollingFeed::TablesHaveChanged() const {
  return !std::ranges::equal(known_, tables_, {}, {}, &PolledTable::identity);
}

absl::StatusOr<Feed::Pumped> PollingFeed::Pump() {
  RETURN_IF_ERROR(LookForPause());
  const absl::Time start = clock_.Now();
  int64_t sent_rows = 0;
  for (PolledTable* table : FindDueTables(/*or_changed=*/false)) {
    ASSIGN_OR_RETURN(const int64_t rows, PollTable(*table));
    sent_rows += rows;
  }
  RETURN_IF_ERROR(CountBacklog());
  for (const PolledTable& table : tables_) {
    if (!table.identity.detached) continue;
    // A detached partition is followed only until the rows that it took along are sent. What is
    // written to it later is not written to the outbox.
    ASSIGN_OR_RETURN(const PendingCount left, table.rows->Count());
    if (left.rows == 0) std::erase(known_, table.identity);
  }
  if (sent_rows == 0) status_.event_metrics.Forget();
  const absl::Duration cost = clock_.Now() - start;
  RETURN_IF_ERROR(FollowTables());
  if (TablesHaveChanged()) {
    RETURN_IF_ERROR(StoreTables());
    return RestartSession("the captured tables have changed");
  }
  // Without an index even an empty poll is dear, so rest for at least as long as it took.
  const absl::Duration interval = settings_.outbox.poll_interval;
  RETURN_IF_ERROR(Pause(sent_rows > 0 ? std::min(interval, kBusyPause) : std::max(interval, cost)));
  return Pumped::kMore;
}

// Another relay may store a pause after this one has taken over, as when Kafka was down at the
// time of the request.
absl::Status PollingFeed::LookForPause() {
  bool paused = false;
  kafka_.Look([&] {
    const absl::StatusOr<Journal> journal = ReadJournal(settings_, journal_);
    paused = journal.ok() && journal->is_paused();
    return journal.status();
  });
  return paused ? RestartSession() : absl::OkStatus();
}

absl::Status PollingFeed::Finish(absl::Status cause) {
  session_->window.Maintain(nullptr);
  claim_.reset();
  tables_.clear();
  database_.Disconnect();
  return cause;
}

std::vector<PollingFeed::PolledTable*> PollingFeed::FindDueTables(bool or_changed) {
  std::vector<PendingRows*> all(tables_.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = tables_[i].rows.get();
  const std::vector<bool> is_due = database_.Survey(all, or_changed);
  std::vector<PolledTable*> due;
  for (size_t i = 0; i < all.size(); ++i) {
    if (is_due[i]) due.push_back(&tables_[i]);
  }
  return due;
}

// A key's pending rows may lie on both sides of a detach. So a detached partition and the other
// tables take turns, by the time of their rows.
absl::StatusOr<PollingFeed::Turn> PollingFeed::FindTurn(const PolledTable& table) {
  Turn turn;
  for (const PolledTable& other : tables_) {
    if (&other == &table || !(table.identity.detached || other.identity.detached)) continue;
    ASSIGN_OR_RETURN(const PendingCount count, other.rows->Count());
    if (count.oldest_us != 0) turn.until_us = std::min(turn.until_us, count.oldest_us);
  }
  if (turn.until_us == Turn().until_us) return turn;
  ASSIGN_OR_RETURN(const PendingCount own, table.rows->Count());
  turn.has_oldest = own.oldest_us != 0 && own.oldest_us <= turn.until_us;
  return turn;
}

absl::StatusOr<int64_t> PollingFeed::PollTable(PolledTable& table) {
  SendWindow& window = session_->window;
  ASSIGN_OR_RETURN(const Turn turn, FindTurn(table));
  int64_t sent_rows = 0;
  waiting_keys_.clear();
  for (bool first = true, more = true; more; first = false) {
    RETURN_IF_ERROR(window.Interruption());
    ASSIGN_OR_RETURN(const PendingRows::Batch batch, table.rows->Claim(first));
    Claim& claim = claim_.emplace(Claim{*table.rows, clock_.Now()});
    const absl::StatusOr<bool> whole = SendBatch(*table.plan, batch, turn, sent_rows);
    // What Kafka has is marked even if the session must end.
    if (!IsPlanted(Failpoint::kEarlyMark)) RETURN_IF_ERROR(window.Drain());
    // A hold ends its batch, so if it ended with a dead letter, that is the last one.
    std::optional<HeldEvent> skipped;
    if (claim.held && !claim.dead_letters.empty()) skipped = claim.dead_letters.back().second;
    if (const absl::Status marked = MarkSent(); !marked.ok()) {
      // An earlier failure may have spoilt the transaction, and then says more.
      const absl::Status earlier = whole.ok() ? window.Interruption() : whole.status();
      return earlier.ok() ? marked : earlier;
    }
    RETURN_IF_ERROR(whole.status());
    if (claim.held) RETURN_IF_ERROR(EndHold(skipped));
    claim_.reset();
    RETURN_IF_ERROR(CountBacklog());
    more = *whole && !batch.ends_list;
  }
  return sent_rows;
}

// False if it stopped early, so that the rest must be listed anew.
absl::StatusOr<bool> PollingFeed::SendBatch(Plan& plan, const PendingRows::Batch& batch, Turn turn,
                                            int64_t& sent_rows) {
  Claim& claim = claim_.value();
  const Table& table = claim.rows.table().table;
  const int64_t now_us = clock_.WallTimeUs();
  for (const PendingRows::Row& row : batch.rows) {
    // Once the locks are given up, the rows may no longer be what was read.
    if (!claim.rows.holds_locks()) return false;
    const bool is_later = row.ref.has_time() && row.ref.time_us > turn.until_us;
    if (is_later && (sent_rows > 0 || !turn.has_oldest)) return false;
    const Change change = {.after = row.cells};
    const Provenance provenance = ProvenanceOf(row.ref, now_us);
    const Event event = {.ref = RefOfRow(table, row.cells),
                         .provenance = &provenance,
                         .table = &table,
                         .plan = &plan,
                         .change = &change};
    if (!row.claimed || !waiting_keys_.empty()) [[unlikely]] {
      const absl::StatusOr<bool> waits = MustWait(row, event);
      if (!waits.ok() || waiting_keys_.size() > kMostWaitingKeys) return false;
      if (*waits) continue;
    }
    claim.current = row.ref;
    RETURN_IF_ERROR(session_->dispatcher.Deliver(event));
    ++sent_rows;
    if (std::optional<HeldEvent> letter = std::exchange(claim.dead_letter, {})) {
      claim.dead_letters.emplace_back(claim.current, *std::move(letter));
    } else {
      claim.sent.push_back(claim.current);
    }
  }
  return true;
}

// Passing over a locked row must not let later rows of its key overtake it. An error means that its
// key is unknown.
absl::StatusOr<bool> PollingFeed::MustWait(const PendingRows::Row& row, const Event& event) {
  const Output records = event.plan->Process(*event.change, *event.provenance);
  if (!records.ok())
    return row.claimed && HoldsStream(records.status()) ? absl::StatusOr<bool>(false)
                                                        : records.status();
  bool waits = !row.claimed;
  for (const EncodedRecord& record : *records) {
    if (!record.key) continue;
    std::pair key(std::string(record.topic), std::string(*record.key));
    waits |= waiting_keys_.contains(key);
    if (waits) waiting_keys_.insert(std::move(key));
  }
  return waits;
}

// Marks what was sent, all of which must be confirmed, and gives up the locks.
absl::Status PollingFeed::MarkSent() {
  CHECK(session_->window.idle() || IsPlanted(Failpoint::kEarlyMark));
  Claim& claim = claim_.value();
  if (claim.sent.empty() && claim.dead_letters.empty()) return claim.rows.Release();
  absl::Status status = claim.rows.MarkPublished(claim.sent);
  for (const auto& [row, letter] : claim.dead_letters) {
    if (status.ok()) status = claim.rows.MarkDeadLettered(row, letter.cause);
  }
  claim.sent.clear();
  claim.dead_letters.clear();
  // After a failure too: rows that were marked until then need not be sent again.
  status.Update(claim.rows.Release());
  if (!status.ok()) return CountMarkFailure(status);
  mark_failures_ = 0;
  return absl::OkStatus();
}

// Each failure to mark repeats a batch in Kafka. So an error that would otherwise be waited out, as
// a deadlock is, becomes fatal if it keeps coming. A lost connection does not count.
absl::Status PollingFeed::CountMarkFailure(const absl::Status& failure) {
  const absl::Status annotated = Annotate(
      failure, absl::StrCat("cannot mark the sent rows of ", claim_.value().rows.table().name()));
  if (Classify(failure) == Fault::kFatal || !database_.KeepAlive().ok() ||
      ++mark_failures_ < kMostMarkFailures) {
    return annotated;
  }
  return MakeFault(Fault::kFatal,
                   absl::StrCat(annotated.message(), ". That has happened ", kMostMarkFailures,
                                " times in a row, and each time the rows were sent again"));
}

absl::Status PollingFeed::OnHold(const HeldEvent& event) {
  Claim& claim = claim_.value();
  claim.held = true;
  RETURN_IF_ERROR(session_->window.Drain());
  RETURN_IF_ERROR(MarkSent());
  return claim.rows.NoteFailure(claim.current, event.cause);
}

// A row is known by its key, so a consent that stood would also pass the row after a person has
// changed it and made it pending again.
absl::Status PollingFeed::EndHold(const std::optional<HeldEvent>& skipped) {
  if (skipped) RETURN_IF_ERROR(journal_.Write(ConsentEntry({.event = skipped->event})));
  return journal_.Write(HeldEntry({}));
}

absl::Status PollingFeed::Maintain() {
  RETURN_IF_ERROR(database_.KeepAlive());
  if (claim_ && claim_->held) {
    ASSIGN_OR_RETURN(const bool unchanged, claim_->rows.IsUnchanged(claim_->current));
    if (!unchanged) return RestartSession("the row that was held has changed");
  } else if (claim_ && claim_->rows.holds_locks()) {
    if (clock_.Now() <= claim_->start + kLongestClaim) return absl::OkStatus();
    const std::string trouble = status_.view().trouble.value_or(Problem{}).message;
    RETURN_IF_ERROR(claim_->rows.NoteFailure(
        claim_->sent.empty() ? claim_->current : claim_->sent.front(),
        absl::StrCat("Kafka has not confirmed it yet", trouble.empty() ? "" : ": ", trouble)));
    RETURN_IF_ERROR(claim_->rows.Release());
  }
  // A partition may come and go within one outage of Kafka.
  RETURN_IF_ERROR(FollowTables());
  return CountBacklog();
}

absl::Status PollingFeed::CountBacklog() {
  const absl::Time start = clock_.Now();
  if (start < next_count_ || clock_.stop_requested()) return absl::OkStatus();
  ConnectorStatus::Backlog total = {.tables = std::make_shared<std::vector<TableIdentity>>(known_)};
  for (const PolledTable* table : FindDueTables(/*or_changed=*/true)) {
    ASSIGN_OR_RETURN(const PendingCount count, table->rows->Count());
    total.Add(count.rows, count.oldest_us);
  }
  total.Schedule(start, clock_.Now());
  status_.Report(total);
  next_count_ = total.next_count;
  return absl::OkStatus();
}

absl::Status PollingFeed::FollowTables() {
  const absl::Time start = clock_.Now();
  if (start < next_inventory_) return absl::OkStatus();
  ASSIGN_OR_RETURN(known_, database_.FindTables(known_));
  next_inventory_ =
      start + std::max(kInventoryInterval, kChorePausePerCost * (clock_.Now() - start));
  return absl::OkStatus();
}

absl::Status PollingFeed::Pause(absl::Duration duration) {
  const absl::Time until = clock_.Now() + duration;
  do {
    RETURN_IF_ERROR(session_->window.Interruption());
    clock_.Sleep(std::min(until - clock_.Now(), absl::Milliseconds(100)));
    RETURN_IF_ERROR(session_->window.Wait(absl::ZeroDuration()));
  } while (clock_.Now() < until);
  return absl::OkStatus();
}

}  // namespace walpost
