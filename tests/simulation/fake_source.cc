#include <algorithm>

#include "tests/simulation/fake_catalog.h"
#include "tests/unit/pgoutput/frames.h"
#include "walpost/base/status.h"

namespace walpost::simulation {
namespace {

class FakeSource : public walpost::Database, ReplicationSlot, WalStream, RowLookup {
 public:
  explicit FakeSource(Process& process)
      : process_(process),
        world_(process.world),
        database_(process.world.database),
        catalog_(MakeCatalogReader(world_, [this] { return Call(); })),
        snapshots_(MakeSnapshotReader(world_, [this] { return Call(); })) {}
  ~FakeSource() override { Release(); }

  ReplicationSlot& slot() override { return *this; }
  RowLookup& rows() override { return *this; }
  WalStream& stream() override { return *this; }
  CatalogReader& catalog() override { return *catalog_; }
  SnapshotReader& snapshots() override { return *snapshots_; }

  absl::StatusOr<Outcome> Fill(const Request&, std::span<Cell>) override {
    return absl::UnimplementedError("no simulated connector reselects columns");
  }

  absl::Status Connect() override {
    boot_ = database_.boot;
    return Call();
  }

  void Disconnect() override {
    Release();
    snapshots_->Release();
    boot_ = -1;
  }

  absl::StatusOr<Server> Identify() override {
    RETURN_IF_ERROR(Call());
    return Server{"1", "shop", database_.timeline, database_.history, database_.wal_end()};
  }

  absl::StatusOr<std::optional<Slot>> Find() override {
    RETURN_IF_ERROR(Call());
    return database_.slot;
  }

  absl::StatusOr<NewSlot> Create() override {
    RETURN_IF_ERROR(Call());
    if (database_.slot) return absl::UnavailableError("the slot exists");
    const Lsn start = database_.wal_end();
    database_.slot = Slot{.confirmed = start};
    database_.slot_on_disk = start;
    if (!database_.first_slot_start) database_.first_slot_start = start;
    RETURN_IF_ERROR(Call());
    return NewSlot{start, start.ToString()};
  }

  absl::Status Drop() override {
    RETURN_IF_ERROR(Call());
    database_.slot.reset();
    return absl::OkStatus();
  }

  // All relays have the same config.
  absl::Status SetWaiting(const std::optional<ConfigStamp>& /*config*/) override { return Call(); }
  void EndHolderIfStuck() override {}
  absl::StatusOr<std::vector<ConfigStamp>> FindWaiting() override {
    return std::vector<ConfigStamp>();
  }

  bool ReportsDecoding() override { return database_.reports_decoding; }
  std::optional<Lsn> DecodableFrom() override { return Lsn{}; }

  absl::StatusOr<Lsn> MarkWal() override {
    RETURN_IF_ERROR(Call());
    return database_.wal_end();
  }

  absl::Status Start() override {
    Release();
    RETURN_IF_ERROR(Call());
    if (!database_.slot) return absl::UnavailableError("no such slot");
    if (database_.slot->holder_pid != 0) return absl::UnavailableError("the slot is in use");
    database_.slot->holder_pid = process_.pid;
    decoded_ = database_.slot->confirmed;
    sent_ = {KeepaliveFrame(decoded_)};
    announced_.clear();
    return absl::OkStatus();
  }

  void Finish() override { Release(); }

  absl::Status Check() override {
    RETURN_IF_ERROR(Call());
    return HoldsSlot() ? absl::OkStatus() : absl::UnavailableError("the stream has ended");
  }

  // What was sent before the connection died can still be read, as from a socket's buffer.
  absl::StatusOr<std::optional<absl::string_view>> NextFrame() override {
    if (process_.killed || boot_ < 0 || (sent_.empty() && !HoldsSlot()))
      return absl::UnavailableError("the stream has ended");
    if (arrived_ == 0) return std::nullopt;
    --arrived_;
    frame_ = std::move(sent_.front());
    sent_.pop_front();
    return frame_;
  }

  absl::StatusOr<bool> Receive(absl::Duration timeout, bool /*coalesce*/) override {
    if (HoldsSlot()) Decode();
    // Reading is slow at times, so that checkpoints fall inside transactions.
    process_.Step(sent_.empty() ? timeout : absl::Milliseconds(world_.OneIn(10) ? 150 : 1));
    arrived_ = std::min<size_t>(sent_.size(), 1 + world_.Below(8));
    return arrived_ > 0 || !HoldsSlot();
  }

  void Acknowledge(Lsn lsn) override {
    if (!process_.Step() || !HoldsSlot() || !database_.slot) return;
    database_.slot->confirmed = std::max(database_.slot->confirmed, lsn);
    if (world_.OneIn(3)) database_.slot_on_disk = database_.slot->confirmed;
  }

  void Reply(Lsn /*received*/) override {}

 private:
  absl::Status Call() {
    const bool alive = process_.Step() && world_.database_is_up() && boot_ == database_.boot;
    return alive ? absl::OkStatus() : absl::UnavailableError("no connection");
  }

  bool HoldsSlot() const { return database_.slot && database_.slot->holder_pid == process_.pid; }

  void Release() {
    if (database_.slot && HoldsSlot()) database_.slot->holder_pid = 0;
    sent_.clear();
    arrived_ = 0;
  }

  void Decode() {
    for (const Transaction& transaction : database_.wal) {
      const Witness& witness = transaction.witness;
      if (witness.commit_lsn < decoded_) continue;
      // Some versions send transactions with nothing in them, and others only a keepalive.
      if (transaction.rows.empty() && world_.OneIn(2)) {
        sent_.push_back(KeepaliveFrame(transaction.end));
      } else {
        sent_.push_back(BeginFrame(witness.commit_lsn, witness.xid, witness.commit_time_us,
                                   process_.WallTimeUs()));
        SendRows(transaction);
        sent_.push_back(CommitFrame(witness.commit_lsn, transaction.end));
      }
      decoded_ = transaction.end;
    }
  }

  void SendRows(const Transaction& transaction) {
    // The rows share one LSN, as they do after COPY, and it is far behind the commit.
    const Lsn lsn = {1};
    for (const OutboxRow& row : transaction.rows) {
      if (!row.published) continue;
      if (std::exchange(announced_[row.table], row.table_stamp) != row.table_stamp) {
        Table table = world_.table;
        table.oid = row.table;
        table.name = row.table_name;
        sent_.push_back(RelationFrame(table));
      }
      sent_.push_back(InsertFrame(lsn, row.table, CellsOf(row)));
      if (row.deleted_at_once)
        sent_.push_back(DeleteFrame(lsn, row.table, {Cell::Text(row.id), {}, {}, {}}));
      if (world_.OneIn(20)) sent_.push_back(KeepaliveFrame(database_.wal_end()));
    }
  }

  Process& process_;
  World& world_;
  simulation::Database& database_;
  std::unique_ptr<CatalogReader> catalog_;
  std::unique_ptr<SnapshotReader> snapshots_;
  std::map<uint32_t, std::string> announced_;
  int boot_ = -1;
  Lsn decoded_;
  std::deque<std::string> sent_;
  size_t arrived_ = 0;
  std::string frame_;
};

}  // namespace

std::unique_ptr<walpost::Database> MakeSource(Process& process) {
  return std::make_unique<FakeSource>(process);
}

}  // namespace walpost::simulation
