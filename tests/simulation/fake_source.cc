#include <algorithm>

#include "tests/simulation/instance.h"
#include "tests/unit/pgoutput/frames.h"
#include "walpost/base/status.h"

namespace walpost::simulation {
namespace {

constexpr uint32_t kPublicationOid = 5;

std::vector<Cell> CellsOf(const OutboxRow& row) {
  constexpr const char* kPayloads[] = {"fine", "fine", "large", "refused"};
  return {Cell::Text(row.id),
          row.flaw == OutboxRow::Flaw::kUnroutable ? Cell::Null() : Cell::Text("order"),
          Cell::Text(row.key), Cell::Text(kPayloads[static_cast<int>(row.flaw)])};
}

class FakeSnapshot : public Snapshot {
 public:
  FakeSnapshot(Process& process, Lsn as_of)
      : process_(process), boot_(process.world.database.boot), tables_({{process.world.table}}) {
    for (const Transaction& transaction : process.world.database.wal) {
      for (const OutboxRow& row : transaction.rows) {
        if (transaction.end <= as_of && !row.deleted_at_once)
          cells_.push_back(CellsOf(rows_.emplace_back(row)));
      }
    }
  }

  const std::vector<SnapshotTable>& tables() const override { return tables_; }
  uint32_t xid() const override { return 1; }

  absl::StatusOr<std::optional<SnapshotRow>> Next() override {
    if (!process_.Step() || process_.world.database.boot != boot_)
      return absl::UnavailableError("snapshot lost");
    if (next_ == cells_.size()) return std::nullopt;
    return SnapshotRow{0, cells_[next_++]};
  }

 private:
  Process& process_;
  int boot_;
  std::vector<SnapshotTable> tables_;
  std::deque<OutboxRow> rows_;
  std::vector<std::vector<Cell>> cells_;
  size_t next_ = 0;
};

class FakeSource : public walpost::Database,
                   ReplicationSlot,
                   WalStream,
                   CatalogReader,
                   SnapshotReader {
 public:
  ReplicationSlot& slot() override { return *this; }
  WalStream& stream() override { return *this; }
  CatalogReader& catalog() override { return *this; }
  SnapshotReader& snapshots() override { return *this; }

  explicit FakeSource(Process& process)
      : process_(process), world_(process.world), database_(process.world.database) {}
  ~FakeSource() override { Release(); }

  absl::Status Connect() override {
    boot_ = database_.boot;
    return Call();
  }

  void Disconnect() override {
    Release();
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

  absl::Status Drop() override { return absl::UnimplementedError("not simulated"); }
  std::optional<Lsn> DecodableFrom() override { return Lsn{}; }

  absl::StatusOr<Publication> ReadPublication(bool /*may_be_cached*/) override {
    RETURN_IF_ERROR(Call());
    if (!database_.has_publication) return Publication{"outbox"};
    return Publication{
        "outbox", kPublicationOid, "cud", {{"public.outbox", true, kPublicationOid}}};
  }

  absl::StatusOr<Publication> PreparePublication(bool /*only_inserts_needed*/) override {
    RETURN_IF_ERROR(Call());
    database_.has_publication = true;
    return ReadPublication(false);
  }

  absl::StatusOr<std::unique_ptr<Snapshot>> Open(const std::string& exported_name,
                                                 const SnapshotScope& /*scope*/) override {
    RETURN_IF_ERROR(Call());
    return std::make_unique<FakeSnapshot>(process_,
                                          Lsn::Parse(exported_name).value_or(database_.wal_end()));
  }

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
    sent_ = {KeepaliveFrame(decoded_), RelationFrame(world_.table)};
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

  absl::StatusOr<std::optional<Table>> Describe(const pgoutput::Relation& /*relation*/) override {
    RETURN_IF_ERROR(Call());
    return world_.table;
  }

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
      sent_.push_back(InsertFrame(lsn, world_.table.oid, CellsOf(row)));
      if (row.deleted_at_once)
        sent_.push_back(DeleteFrame(lsn, world_.table.oid, {Cell::Text(row.id), {}, {}, {}}));
      if (world_.OneIn(20)) sent_.push_back(KeepaliveFrame(database_.wal_end()));
    }
  }

  Process& process_;
  World& world_;
  simulation::Database& database_;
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
