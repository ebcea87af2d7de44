#include "absl/strings/str_cat.h"
#include "tests/simulation/instance.h"
#include "tests/simulation/outbox/application.h"
#include "tests/simulation/outbox/runs.h"
#include "tests/unit/feed/fake_outbox_reader.h"
#include "walpost/base/fault.h"
#include "walpost/engine/engine.h"
#include "walpost/feed/row_replay.h"

namespace walpost::simulation {
namespace {

// One seed: some rows are replayed while faults strike and the table changes. The replay may fail,
// but it must send nothing else, keep each key's order, and count only what Kafka has.
class ReplayRun {
 public:
  explicit ReplayRun(uint64_t seed) : world_(seed), fault_odds_(5 + world_.Below(200)) {
    for (uint64_t left = 1 + world_.Below(20); left > 0; --left) application_.Write();
    for (const RowRef& ref : outbox_.Refs()) {
      if (world_.OneIn(3)) continue;
      queue_.push_back(ref);
      chosen_.insert(outbox_.Find(ref)->id);
    }
  }

  RunOutcome Play() {
    Process process(world_, [this](Process& self) {
      if (world_.OneIn(fault_odds_)) Strike(self);
    });
    FakeOutboxReader reader(outbox_);
    reader.before_call = [&](absl::string_view /*call*/) {
      return process.Step() && world_.database_is_up() ? absl::OkStatus() : Outage("no database");
    };
    const std::unique_ptr<Sink> sink = MakeSink(process);
    const std::unique_ptr<Pipeline> pipeline = Pipeline::Create(world_.settings, "run").value();
    const PlannedTable table(FakeOutbox::Description(), *pipeline);
    RowReplay source(process, reader, {&table, 1}, [this](size_t most) { return NextRows(most); });
    ReplayFeed feed(process, source, {.rate = static_cast<int64_t>(world_.Below(3) * 10)});
    ConnectorStatus status;
    const absl::Status ended =
        Engine(world_.settings, process, *pipeline, *sink, *sink, status).RunSession(feed);
    outcome_.problem = Judge(ended, feed.confirmed());
    return outcome_;
  }

 private:
  std::vector<RowRef> NextRows(size_t most_rows) {
    const size_t count = std::min({most_rows, queue_.size(), 1 + world_.Below(8)});
    const auto end = queue_.begin() + static_cast<ptrdiff_t>(count);
    std::vector<RowRef> rows(queue_.begin(), end);
    queue_.erase(queue_.begin(), end);
    return rows;
  }

  void Strike(Process& process) {
    ++outcome_.faults;
    const absl::Time until = world_.now + absl::Milliseconds(world_.Below(5000));
    const uint64_t kind = world_.Below(6);
    if (kind == 0) process.killed = true;
    if (kind == 1) process.terminated = true;
    if (kind == 2) world_.cluster.down_until = until;
    if (kind == 3) world_.database.down_until = until;
    if (kind == 4) outbox_.table().Rewrite();
    if (kind == 5) {
      outbox_.Delete(application_.PickRow().value());
      application_.Write();
    }
    table_changed_ |= kind >= 4;
  }

  std::string Judge(const absl::Status& ended, int64_t confirmed) {
    const std::set<std::string> delivered = application_.Delivered();
    for (const std::string& id : delivered) {
      if (!chosen_.contains(id)) return "a replay sent what was not chosen: " + id;
    }
    if (delivered.size() != world_.cluster.topics[kEventTopic].size()) return "a replay repeated";
    if (confirmed > std::ssize(delivered)) return "a replay counted an event that Kafka lacks";
    if (ended.ok() && confirmed < std::ssize(delivered)) return "a replay miscounted";
    for (const std::string& id : chosen_) {
      if (ended.ok() && !table_changed_ && !application_.IsBad(id) && !delivered.contains(id))
        return "a replay ended well, and left out " + id;
    }
    if (!ended.ok() && outcome_.faults == 0 && !world_.bad_events)
      return absl::StrCat("a replay gave up: ", ended.ToString());
    if (world_.cluster.epoch != 0 ||
        !world_.cluster.topics[world_.settings.kafka.position_topic].empty())
      return "a replay fenced the relay or wrote to its position";
    return application_.FindDisorder();
  }

  World world_;
  Application application_{world_};
  FakeOutbox& outbox_ = application_.outbox;
  uint64_t fault_odds_;
  std::vector<RowRef> queue_;
  std::set<std::string> chosen_;
  bool table_changed_ = false;
  RunOutcome outcome_;
};

}  // namespace

RunOutcome PlayReplay(uint64_t seed) { return ReplayRun(seed).Play(); }

}  // namespace walpost::simulation
