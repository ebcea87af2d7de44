#include "absl/strings/str_cat.h"
#include "tests/simulation/instance.h"
#include "tests/simulation/outbox/application.h"
#include "tests/simulation/outbox/runs.h"
#include "tests/unit/feed/fake_poller.h"
#include "walpost/engine/engine.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/feed/polling_feed.h"
#include "walpost/feed/skip.h"

namespace walpost::simulation {
namespace {

// Once the faults end, every row must be marked within this time.
constexpr absl::Duration kTimeToMarkAll = absl::Minutes(10);

// One seed: the application writes and people administer the table while faults strike. Then
// everything heals.
class PollingRun {
 public:
  explicit PollingRun(uint64_t seed)
      : world_(seed), writes_left_(5 + world_.Below(30)), fault_odds_(8 + world_.Below(80)) {
    world_.settings.exactly_once = false;
    world_.settings.outbox = {.polling = true, .poll_interval = absl::Milliseconds(100)};
  }

  RunOutcome Play() {
    while (!finished_) Relay(absl::InfiniteFuture());
    if (outcome_.problem.empty()) outcome_.problem = application_.FindDisorder();
    return outcome_;
  }

 private:
  void Relay(absl::Time until) {
    FakePoller database(outbox_);
    Process process(world_, [&](Process& self) { Direct(self, database, until); });
    database.batch_rows = 1 + world_.Below(8);
    database.before_call = [&](absl::string_view /*call*/) {
      return process.Step() && world_.database_is_up() ? absl::OkStatus() : Outage("no database");
    };
    const std::unique_ptr<Sink> sink = MakeSink(process);
    const std::unique_ptr<Pipeline> pipeline = Pipeline::Create(world_.settings, "run").value();
    ConnectorStatus status;
    PollingFeed feed(world_.settings, process, database, *pipeline, *sink, status);
    const absl::Status outcome =
        Engine(world_.settings, process, *pipeline, *sink, *sink, status).Run(feed);
    if (!outcome.ok()) Finish(absl::StrCat("the poller gave up: ", outcome.ToString()));
  }

  void Finish(const std::string& problem) {
    if (!std::exchange(finished_, true)) outcome_.problem = problem;
  }

  void Direct(Process& process, FakePoller& database, absl::Time until) {
    if (std::exchange(checked_xid_, outbox_.xid) != outbox_.xid) CheckMarks();
    if (writes_left_ > 0) {
      healed_at_ = world_.now;
      if (world_.database_is_up() && world_.OneIn(8)) {
        application_.Write();
        --writes_left_;
      }
      if (world_.database_is_up() && world_.OneIn(fault_odds_ / 2)) Administer();
      if (world_.OneIn(fault_odds_)) Strike(process, database);
    } else {
      outbox_.Unlock(FakeRow::kApplication);
      if (outbox_.Ids(PollMark::kPending).empty()) {
        CheckMarks();
        Finish("");
      } else if (world_.now > healed_at_ + kTimeToMarkAll) {
        Finish("the poller did not catch up after the faults had ended");
      }
    }
    if (world_.bad_events && world_.now >= next_operator_visit_) SkipHeldRow();
    if (finished_ || world_.now >= until) process.killed = true;
  }

  // A marked row is never sent again, so Kafka must have it by then.
  void CheckMarks() {
    const std::set<std::string> delivered = application_.Delivered();
    for (const RowRef& ref : outbox_.Refs()) {
      const FakeRow& row = *outbox_.Find(ref);
      if (row.mark == PollMark::kPending) continue;
      polled_tables_.insert(ref.leaf);
      if (!delivered.contains(row.id)) Finish("a row was marked too early, and lost " + row.id);
      if (application_.IsBad(row.id) != (row.mark == PollMark::kDeadLettered))
        Finish("wrongly marked " + row.id);
    }
  }

  void Administer() {
    ++outcome_.faults;
    const std::optional<RowRef> ref = application_.PickRow();
    if (!ref) return;
    FakeRow& row = *outbox_.Find(*ref);
    FakeTable& table = outbox_.tables.at(ref->leaf);
    const uint64_t kind = world_.Below(8);
    if (kind == 0 && row.locked_by == 0) row.locked_by = FakeRow::kApplication;
    if (kind == 1) outbox_.Unlock(FakeRow::kApplication);
    if (kind == 2 && row.locked_by == 0) outbox_.Update(*ref, [](FakeRow& /*row*/) {});
    if (kind == 3 && row.mark != PollMark::kPending) outbox_.Delete(*ref);
    if (table.IsLocked()) return;
    if (kind == 4 || kind == 5) table.Rewrite();
    // A table that no relay has ever seen under its name cannot be followed.
    if (kind == 6 && &table == &outbox_.table() && polled_tables_.contains(table.oid)) {
      table.name = absl::StrCat("old", table.oid);
      outbox_.CreateTable();
    }
  }

  void Strike(Process& process, FakePoller& database) {
    ++outcome_.faults;
    const absl::Time until =
        world_.now + absl::Milliseconds(world_.Below(world_.OneIn(3) ? 20'000 : 1000));
    switch (world_.Below(5)) {
      case 0:
        process.killed = true;
        break;
      case 1:
        process.terminated = true;
        break;
      case 2:
        world_.cluster.down_until = until;
        break;
      case 3:
        world_.database.down_until = until;
        while (!outbox_.sessions.empty()) outbox_.EndSession(outbox_.sessions.back());
        break;
      default:
        // The process freezes in mid-call. Its lease ends, and another runs until it wakes.
        outbox_.EndSession(database.session());
        if (!std::exchange(frozen_, true)) {
          Relay(until);
          frozen_ = false;
        }
    }
  }

  void SkipHeldRow() {
    next_operator_visit_ = world_.now + absl::Seconds(2);
    Process person(world_, [](Process& /*self*/) {});
    const std::unique_ptr<Sink> sink = MakeSink(person);
    const absl::StatusOr<Journal> journal = ReadJournal(world_.settings, *sink);
    const std::optional<HeldEvent> held = journal.ok() ? FindHeldEvent(*journal) : std::nullopt;
    if (held && !journal->HasConsent(*held)) Skip(world_.settings, *sink, held->id).IgnoreError();
  }

  World world_;
  Application application_{world_};
  FakeOutbox& outbox_ = application_.outbox;
  uint64_t writes_left_;
  uint64_t fault_odds_;
  uint32_t checked_xid_ = 0;
  std::set<uint32_t> polled_tables_;
  bool frozen_ = false;
  bool finished_ = false;
  absl::Time healed_at_;
  absl::Time next_operator_visit_;
  RunOutcome outcome_;
};

}  // namespace

RunOutcome PlayPolling(uint64_t seed) { return PollingRun(seed).Play(); }

}  // namespace walpost::simulation
