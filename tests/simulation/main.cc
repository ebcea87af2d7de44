// Runs the real relay through seeded faults: simulate SEEDS [FIRST_SEED]. One seed also shows its
// log.
#include <cstdio>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "tests/simulation/administration.h"
#include "tests/simulation/checker.h"
#include "tests/simulation/instance.h"
#include "tests/simulation/operator.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/engine/engine.h"
#include "walpost/feed/wal_feed.h"

namespace walpost::simulation {
namespace {

// Once the faults end, everything must be delivered and acknowledged within this time.
constexpr absl::Duration kTimeToHeal = absl::Minutes(10);

// One seed: the application writes while faults strike, then everything heals.
class Run {
 public:
  explicit Run(uint64_t seed)
      : world_(seed),
        commits_left_(5 + world_.Below(40)),
        fault_odds_(10 + world_.Below(150)),
        ends_in_gap_(world_.OneIn(2)),
        administered_(world_.OneIn(2)) {}

  // What went wrong, or nothing.
  std::string Play() {
    while (!finished_) Relay(absl::InfiniteFuture());
    if (problem_.empty()) problem_ = FindLoss(world_, world_.database.wal_end());
    // A restore that loses only what the relay has sent, and not yet stored, cannot be noticed.
    if (problem_.empty() && (!gap_made_ || world_.recovered_at)) problem_ = FindDisorder(world_);
    return problem_;
  }

  int faults() const { return faults_; }
  bool stopped_at_gap() const { return static_cast<bool>(world_.recovered_at); }
  int statements() const { return statements_; }
  int questions() const { return world_.questions; }

 private:
  void Relay(absl::Time until) {
    Process process(world_, [this, until](Process& self) { Direct(self, until); });
    const std::unique_ptr<walpost::Database> source = MakeSource(process);
    const std::unique_ptr<Sink> sink = MakeSink(process);
    const std::unique_ptr<Pipeline> pipeline = Pipeline::Create(world_.settings, "run").value();
    ConnectorStatus connector_status;
    WalFeed feed(world_.settings, process, *source, *pipeline, *sink, connector_status);
    const absl::Status status =
        Engine(world_.settings, process, *pipeline, *sink, *sink, connector_status).Run(feed);
    if (status.ok() || finished_) return;
    if (!gap_made_ || Classify(status) != Fault::kGap)
      return Finish(absl::StrCat("the relay gave up: ", status.ToString()));
    // A relay that ran while another was frozen leaves it to that one.
    if (!frozen_) Recover();
  }

  void Recover() {
    world_.now = std::max({world_.now, world_.database.down_until, world_.cluster.down_until});
    const absl::Status status = RecoverWithSnapshot(world_);
    if (!status.ok()) return Finish(absl::StrCat("recover failed: ", status.ToString()));
    if (world_.recovered_at) return Finish("the relay stopped at a gap that it had recovered from");
    world_.recovered_at = world_.database.wal_end();
  }

  void Finish(const std::string& problem) {
    if (!std::exchange(finished_, true)) problem_ = problem;
  }

  void Direct(Process& process, absl::Time until) {
    Database& database = world_.database;
    if (database.slot && database.slot->confirmed != checked_ && !slot_recreated_) {
      checked_ = database.slot->confirmed;
      const std::string loss = checked_ > database.first_slot_start
                                   ? FindLoss(world_, checked_, /*with_snapshots=*/false)
                                   : "";
      if (!loss.empty()) Finish(absl::StrCat("the slot was acknowledged too early, and ", loss));
    }
    if (commits_left_ > 0) {
      healed_at_ = world_.now;
      if (world_.database_is_up() && world_.OneIn(8)) {
        if (administered_ && checked_ > database.first_slot_start && world_.OneIn(2)) {
          Administer(world_);
          ++statements_;
        }
        world_.Commit();
        if (--commits_left_ == 10 && ends_in_gap_ && checked_ > database.first_slot_start)
          MakeGap();
      }
      if (world_.OneIn(fault_odds_)) Strike(process);
    } else if (IsSettled()) {
      Finish("");
    } else if (world_.now > healed_at_ + kTimeToHeal) {
      Finish("the relay did not catch up after the faults had ended");
    }
    if ((world_.bad_events || administered_) && world_.now >= next_operator_visit_) {
      next_operator_visit_ = world_.now + absl::Seconds(2);
      AnswerHold(world_);
    }
    if (finished_ || world_.now >= until) process.killed = true;
  }

  bool IsSettled() const {
    const Database& database = world_.database;
    return database.slot && database.slot->holder_pid != 0 &&
           database.slot->confirmed == database.wal_end() &&
           FindLoss(world_, database.wal_end()).empty();
  }

  void Strike(Process& process) {
    ++faults_;
    Database& database = world_.database;
    const absl::Time until =
        world_.now + absl::Milliseconds(world_.Below(world_.OneIn(5) ? 20'000 : 1000));
    switch (world_.Below(6)) {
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
        Crash(until);
        break;
      case 4:  // A failover to a standby that has all the WAL.
        Crash(until);
        database.history.push_back({database.timeline++, database.wal_end()});
        break;
      default:  // The process freezes in mid-call. It loses the slot, and another runs until it
                // wakes.
        if (database.slot && database.slot->holder_pid == process.pid)
          database.slot->holder_pid = 0;
        if (!std::exchange(frozen_, true)) {
          Relay(until);
          frozen_ = false;
        }
    }
  }

  void Crash(absl::Time until) {
    Database& database = world_.database;
    ++database.boot;
    database.down_until = until;
    if (database.slot) database.slot = Slot{.confirmed = database.slot_on_disk};
  }

  // After any of these the relay must stop, unless by luck nothing is missing.
  void MakeGap() {
    Database& database = world_.database;
    gap_made_ = true;
    if (world_.OneIn(4)) return UnpublishForAMoment(world_);
    Crash(world_.now);
    // Going back in the WAL does not undo statements here, so it is left to the runs that have
    // none.
    const uint64_t kind = world_.Below(administered_ ? 2 : 4);
    if (kind == 0) {
      database.slot.reset();
      return;
    }
    // The slot is recreated, or the database goes back: to a disk image, or to a standby that
    // lagged.
    for (uint64_t lost = kind == 1 ? 0 : world_.Below(6);
         lost > 0 && database.wal.back().end > checked_; --lost)
      database.wal.pop_back();
    if (kind == 3) database.history.push_back({database.timeline++, database.wal_end()});
    slot_recreated_ = kind == 1;
    if (slot_recreated_)
      database.slot = Slot{.confirmed = database.slot_on_disk = database.wal_end()};
    for (uint64_t count = world_.Below(8); count > 0; --count) world_.Commit();
  }

  World world_;
  uint64_t commits_left_;
  uint64_t fault_odds_;
  bool ends_in_gap_;
  bool administered_;
  bool gap_made_ = false;
  bool slot_recreated_ = false;
  int statements_ = 0;
  bool frozen_ = false;
  bool finished_ = false;
  int faults_ = 0;
  Lsn checked_;
  absl::Time healed_at_;
  absl::Time next_operator_visit_;
  std::string problem_;
};

}  // namespace
}  // namespace walpost::simulation

// NOLINTNEXTLINE(bugprone-exception-escape): an exception ends the test as a failure.
int main(int argc, char** argv) {
  uint64_t seeds = 0;
  uint64_t first = 0;
  if (argc < 2 || !absl::SimpleAtoi(argv[1], &seeds) ||
      (argc > 2 && !absl::SimpleAtoi(argv[2], &first))) {
    std::fputs("usage: simulate SEEDS [FIRST_SEED]\n", stderr);
    return 2;
  }
  if (seeds > 1) walpost::SetLogLevel(walpost::LogLevel::kOff);
  uint64_t failed = 0;
  uint64_t faults = 0;
  uint64_t gaps = 0;
  uint64_t statements = 0;
  uint64_t questions = 0;
  for (uint64_t seed = first; seed < first + seeds; ++seed) {
    walpost::simulation::Run run(seed);
    const std::string problem = run.Play();
    faults += run.faults();
    statements += run.statements();
    questions += run.questions();
    gaps += run.stopped_at_gap() ? 1 : 0;
    if (!problem.empty() && ++failed <= 10) absl::PrintF("seed %d: %s\n", seed, problem);
  }
  absl::PrintF(
      "%d seeds, %d faults, %d schema changes, %d questions, %d recoveries, %d broken promises\n",
      seeds, faults, statements, questions, gaps, failed);
  return failed == 0 ? 0 : 1;
}
