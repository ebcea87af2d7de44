#include "walpost/postgres/postgres_source.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/postgres/copy_snapshot.h"
#include "walpost/postgres/publication_plan.h"
#include "walpost/postgres/table_reader.h"

namespace walpost {
namespace {

constexpr int kFailoverSlotsSince = 170000;
constexpr absl::Duration kShortestInventoryLife = absl::Seconds(2);
// Listing every table may take this share of the time at most.
constexpr int kInventoryLifePerCost = 200;

// Changes whenever the publication does, or a table that it should hold is replaced.
constexpr char kFingerprintQuery[] = R"sql(
  SELECT md5(concat(p.oid, ':', p.xmin,
    ARRAY(SELECT oid FROM pg_publication_rel WHERE prpubid = p.oid ORDER BY 1),
    ARRAY(SELECT concat(oid, relpersistence) FROM pg_class WHERE relname = ANY ($2::name[]) ORDER BY 1))sql";

// A commit reaches the stream before other sessions see it, and with a synchronous standby long
// before. Until then the catalog lacks its DDL. A commit that waits for us cannot be waited for.
constexpr char kInvisibleCommitQuery[] = R"sql(
  SELECT FROM pg_locks WHERE transactionid = $1::xid AND granted AND mode = 'ExclusiveLock'
    AND NOT EXISTS (SELECT FROM pg_stat_replication WHERE pid = $2 AND sync_state <> 'async'))sql";
constexpr absl::Duration kLongestInvisibleCommit = absl::Seconds(30);

absl::Status Disconnected() { return absl::UnavailableError("not connected to PostgreSQL"); }

absl::StatusOr<Server> IdentifySystem(Connection& replication) {
  const absl::StatusOr<Rows> system = replication.Query("IDENTIFY_SYSTEM");
  if (SqlStateOf(system.status()) == "42601") {
    return absl::UnimplementedError(
        absl::StrCat(replication.address(),
                     " does not take replication commands, so it is probably a connection pooler. "
                     "walpost needs a direct connection to the server"));
  }
  RETURN_IF_ERROR(system.status());
  Server server = {.system_id = system->Text(0, "systemid"),
                   .database = system->Text(0, "dbname"),
                   .timeline = system->Oid(0, "timeline")};
  if (server.timeline == 1) return server;
  const absl::StatusOr<Rows> file =
      replication.Query(absl::StrCat("TIMELINE_HISTORY ", server.timeline));
  // Some backup tools leave the history out. A position on an earlier timeline then counts as a
  // gap.
  if (SqlStateOf(file.status()) == "58P01") return server;
  RETURN_IF_ERROR(file.status());
  const std::string content = file->Text(0, "content");
  for (const absl::string_view line : absl::StrSplit(content, '\n')) {
    const std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    uint32_t timeline = 0;
    const std::optional<Lsn> end = words.size() >= 2 ? Lsn::Parse(words[1]) : std::nullopt;
    if (end && absl::SimpleAtoi(words[0], &timeline)) server.history.push_back({timeline, *end});
  }
  return server;
}

absl::Status CheckSlotIsUsable(const Slot& slot, const DatabaseSettings& settings,
                               const Server& server) {
  const std::string name = absl::StrCat("the replication slot \"", settings.slot_name, "\"");
  if (slot.plugin.empty() || slot.database != server.database) {
    return absl::FailedPreconditionError(absl::StrCat(
        name, slot.plugin.empty() ? " is a physical slot" : " belongs to the database ",
        slot.database, "; set another slot.name"));
  }
  if (slot.plugin == "pgoutput") return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      name, " uses the plugin ", slot.plugin,
      ", and walpost reads pgoutput. To move without a gap: start walpost with a new slot.name and "
      "snapshot.mode=no_data while Debezium still runs; once it streams, let Debezium catch up and "
      "stop it; then drop the old slot. "
      "Events committed while both run arrive twice"));
}

bool HasSameColumns(const pgoutput::Relation& relation, const Table& table) {
  std::set<std::string> names;
  for (const Column& column : table.columns) names.insert(column.name);
  return std::all_of(relation.columns.begin(), relation.columns.end(),
                     [&](const auto& column) { return names.erase(column.name) == 1; }) &&
         names.empty();
}

}  // namespace

absl::Status PostgresSource::Connect() {
  Disconnect();
  ASSIGN_OR_RETURN(sql_, Connection::OpenPrimary(settings_.database, clock_));
  ASSIGN_OR_RETURN(const Rows level, Query("SHOW wal_level"));
  if (level.Text(0, "wal_level") != "logical") {
    return absl::FailedPreconditionError(
        absl::StrCat("wal_level is ", level.Text(0, "wal_level"),
                     "; an administrator must run ALTER SYSTEM SET wal_level = logical; and "
                     "restart PostgreSQL"));
  }
  ASSIGN_OR_RETURN(Connection * replication, Replication());
  ASSIGN_OR_RETURN(server_, IdentifySystem(*replication));
  return absl::OkStatus();
}

void PostgresSource::Disconnect() {
  stream_.reset();
  replication_.reset();
  sql_.reset();
  inventory_.reset();
}

absl::StatusOr<Connection*> PostgresSource::Sql() {
  if (!sql_) return Disconnected();
  return &*sql_;
}

absl::StatusOr<Connection*> PostgresSource::Replication() {
  ASSIGN_OR_RETURN(const Connection* sql, Sql());
  if (replication_) return &*replication_;
  ASSIGN_OR_RETURN(Connection opened, sql->OpenAnother(Connection::Kind::kReplication));
  return &replication_.emplace(std::move(opened));
}

absl::StatusOr<Rows> PostgresSource::Query(const std::string& sql,
                                           const std::vector<std::string>& parameters) {
  ASSIGN_OR_RETURN(Connection * connection, Sql());
  return connection->Query(sql, parameters);
}

absl::StatusOr<Server> PostgresSource::Identify() {
  ASSIGN_OR_RETURN(const Rows wal, Query("SELECT pg_current_wal_insert_lsn() AS lsn"));
  server_.wal_end = wal.Position(0, "lsn");
  return server_;
}

absl::StatusOr<std::optional<Slot>> PostgresSource::Find() {
  // Columns that the server's version lacks read as empty.
  ASSIGN_OR_RETURN(const Rows rows, Query("SELECT * FROM pg_replication_slots WHERE slot_name = $1",
                                          {settings_.database.slot_name}));
  if (rows.empty()) return std::nullopt;
  Slot slot = {.plugin = rows.Text(0, "plugin"),
               .database = rows.Text(0, "database"),
               .confirmed = rows.Position(0, "confirmed_flush_lsn"),
               .holder_pid = static_cast<int>(rows.Integer(0, "active_pid")),
               .invalidation = rows.Text(0, "invalidation_reason"),
               .failover = rows.Boolean(0, "failover")};
  if (rows.Text(0, "wal_status") == "lost" &&
      (slot.invalidation.empty() || slot.invalidation == "wal_removed")) {
    slot.invalidation = "its WAL was removed; see max_slot_wal_keep_size";
  }
  RETURN_IF_ERROR(CheckSlotIsUsable(slot, settings_.database, server_));
  return slot;
}

absl::StatusOr<NewSlot> PostgresSource::Create() {
  ASSIGN_OR_RETURN(Connection * replication, Replication());
  ASSIGN_OR_RETURN(const Inventory* inventory, TakeInventory(/*may_be_cached=*/true));
  // A slot that is left behind by a snapshot that cannot run would pin WAL.
  const std::string grants = MissingGrants(*inventory, settings_, PQuser(replication->get()));
  if (!grants.empty())
    return absl::PermissionDeniedError(
        absl::StrCat("cannot take the snapshot. The tables' owner must run: ", grants));
  const bool failover =
      settings_.database.slot_failover && replication->server_version() >= kFailoverSlotsSince;
  const int pid = PQbackendPID(replication->get());
  std::string blockers;
  ASSIGN_OR_RETURN(
      const Rows rows,
      replication->Execute(
          absl::StrCat("CREATE_REPLICATION_SLOT ", QuoteIdentifier(settings_.database.slot_name),
                       " LOGICAL pgoutput ",
                       failover ? "(SNAPSHOT 'export', FAILOVER true)" : "EXPORT_SNAPSHOT"),
          [&] { return ReportBlockers(pid, blockers); }));
  return NewSlot{rows.Position(0, "consistent_point"), rows.Text(0, "snapshot_name")};
}

absl::Status PostgresSource::ReportBlockers(int pid, std::string& reported) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      Query("SELECT array_to_string(pg_blocking_pids($1), ', ') AS pids", {absl::StrCat(pid)}));
  const std::string pids = rows.Text(0, "pids");
  if (!pids.empty() && pids != std::exchange(reported, pids)) {
    LogInfo("waiting for the open transaction of pid ", pids,
            " to end; see pg_stat_activity (0 is a prepared transaction)");
  }
  return absl::OkStatus();
}

absl::Status PostgresSource::Drop() {
  ASSIGN_OR_RETURN(Connection * replication, Replication());
  return replication
      ->Query(absl::StrCat("DROP_REPLICATION_SLOT ", QuoteIdentifier(settings_.database.slot_name),
                           " WAIT"))
      .status();
}

absl::StatusOr<const Inventory*> PostgresSource::TakeInventory(bool may_be_cached) {
  ASSIGN_OR_RETURN(Connection * sql, Sql());
  const absl::Time start = clock_.Now();
  ASSIGN_OR_RETURN(
      const Rows rows,
      sql->Query(absl::StrCat(kFingerprintQuery,
                              sql->server_version() >= 150000
                                  ? ", ARRAY(SELECT oid FROM pg_publication_namespace WHERE "
                                    "pnpubid = p.oid ORDER BY 1)"
                                  : "",
                              ")) AS fingerprint FROM pg_publication p WHERE pubname = $1"),
                 {settings_.database.publication_name,
                  ArrayLiteral({watched_names_.begin(), watched_names_.end()})}));
  const std::string before = std::exchange(fingerprint_, rows.Text(0, "fingerprint"));
  if (may_be_cached && inventory_ && before == fingerprint_ && start < inventory_expiry_)
    return &*inventory_;
  inventory_.reset();
  ASSIGN_OR_RETURN(Inventory inventory, Inventory::Read(*sql, settings_));
  inventory_expiry_ =
      start + std::max(kShortestInventoryLife, kInventoryLifePerCost * (clock_.Now() - start));
  for (const Inventory::Captured& captured : inventory.captured()) {
    if (captured.state.membership != 0) watched_names_.insert(captured.table.name);
  }
  return &inventory_.emplace(std::move(inventory));
}

absl::StatusOr<Publication> PostgresSource::ReadPublication(bool may_be_cached) {
  ASSIGN_OR_RETURN(const Inventory* inventory, TakeInventory(may_be_cached));
  return inventory->Summary();
}

absl::StatusOr<Publication> PostgresSource::PreparePublication(bool only_inserts_needed) {
  ASSIGN_OR_RETURN(Connection * sql, Sql());
  if (!inventory_) RETURN_IF_ERROR(TakeInventory(/*may_be_cached=*/false).status());
  const Inventory& inventory = inventory_.value();
  ASSIGN_OR_RETURN(const PublicationPlan plan,
                   PlanPublication(settings_, inventory, only_inserts_needed));
  if (plan.warnings != std::exchange(warned_, plan.warnings)) {
    for (const std::string& warning : plan.warnings) LogWarning(warning);
  }
  if (plan.sql.empty()) return inventory.Summary();
  const std::string comment =
      absl::StrCat("COMMENT ON PUBLICATION ", QuoteIdentifier(settings_.database.publication_name),
                   " IS ", QuoteLiteral(kPublicationComment));
  std::string blockers;
  // Not on the catalog connection, which reports who is in the way.
  ASSIGN_OR_RETURN(Connection writer, sql->OpenAnother(Connection::Kind::kSql));
  const absl::Status status =
      writer
          .Execute(absl::StrCat(plan.sql, inventory.publication().oid == 0 ? comment : ""),
                   [&] { return ReportBlockers(PQbackendPID(writer.get()), blockers); })
          .status();
  if (absl::IsPermissionDenied(status)) {
    return absl::PermissionDeniedError(absl::StrCat(
        "cannot set up the publication: ", status.message(), ". The tables' owner must run: ",
        plan.sql, " ", MissingGrants(inventory, settings_, PQuser(sql->get()))));
  }
  RETURN_IF_ERROR(status);
  LogInfo("ran ", plan.sql);
  return ReadPublication(/*may_be_cached=*/false);
}

absl::StatusOr<std::unique_ptr<Snapshot>> PostgresSource::Open(const std::string& exported_name,
                                                               const SnapshotScope& scope) {
  ASSIGN_OR_RETURN(const Connection* sql, Sql());
  ASSIGN_OR_RETURN(Connection connection, sql->OpenAnother(Connection::Kind::kSql));
  const auto while_silent = [this] {
    return clock_.stop_requested() ? absl::CancelledError("stop requested")
                                   : Query("SELECT").status();
  };
  return OpenCopySnapshot(std::move(connection), settings_, while_silent, exported_name, scope);
}

absl::StatusOr<Lsn> PostgresSource::MarkWal() {
  // Taking a transaction id makes this statement write a commit record beyond the position.
  ASSIGN_OR_RETURN(const Rows rows,
                   Query("SELECT pg_current_wal_insert_lsn() AS lsn, pg_current_xact_id()"));
  return rows.Position(0, "lsn");
}

absl::Status PostgresSource::Start() {
  Finish();
  ASSIGN_OR_RETURN(Connection * replication, Replication());
  if (settings_.database.slot_failover && replication->server_version() >= kFailoverSlotsSince) {
    ASSIGN_OR_RETURN(const std::optional<Slot> slot, Find());
    if (slot && !slot->failover) {
      RETURN_IF_ERROR(replication
                          ->Query(absl::StrCat("ALTER_REPLICATION_SLOT ",
                                               QuoteIdentifier(settings_.database.slot_name),
                                               " (FAILOVER true)"))
                          .status());
    }
  }
  Connection connection = std::move(*replication);
  replication_.reset();
  ASSIGN_OR_RETURN(stream_,
                   ReplicationStream::Start(std::move(connection), settings_.database, clock_));
  return absl::OkStatus();
}

void PostgresSource::Finish() {
  if (stream_) stream_->Finish().IgnoreError();
  stream_.reset();
}

absl::Status PostgresSource::Check() {
  // A server that shuts down ends this connection first, and waits for the stream only afterwards.
  ASSIGN_OR_RETURN(const Rows rows,
                   Query("SELECT active_pid FROM pg_replication_slots WHERE slot_name = $1",
                         {settings_.database.slot_name}));
  if (stream_ && rows.Integer(0, "active_pid") == stream_->server_pid()) return absl::OkStatus();
  // A slot that cannot be read on would end every new stream in the same way.
  const absl::Status cause = stream_ ? stream_->Finish() : absl::OkStatus();
  stream_.reset();
  return cause.ok() ? absl::UnavailableError("PostgreSQL has ended the stream") : cause;
}

absl::StatusOr<std::optional<absl::string_view>> PostgresSource::NextFrame() {
  if (!stream_) return Disconnected();
  ASSIGN_OR_RETURN(const bool arrived, stream_->Take(frame_));
  return arrived ? std::optional(frame_.view()) : std::nullopt;
}

absl::StatusOr<bool> PostgresSource::Receive(absl::Duration timeout, bool coalesce) {
  if (!stream_) return Disconnected();
  return stream_->Receive(timeout, coalesce);
}

std::optional<Lsn> PostgresSource::DecodableFrom() {
  return stream_ ? stream_->consistent_point() : std::nullopt;
}

void PostgresSource::Acknowledge(Lsn lsn) {
  if (stream_) stream_->Acknowledge(lsn);
}

void PostgresSource::Reply(Lsn received) {
  if (stream_) stream_->Reply(received);
}

absl::Status PostgresSource::AwaitVisibility(uint32_t xid) {
  if (!stream_ || xid == visible_xid_) return absl::OkStatus();
  const absl::Time deadline = clock_.Now() + kLongestInvisibleCommit;
  for (absl::Duration pause = absl::Milliseconds(1); clock_.Now() < deadline;
       pause = std::min(2 * pause, absl::Milliseconds(200))) {
    if (clock_.stop_requested()) return absl::CancelledError("stop requested");
    ASSIGN_OR_RETURN(
        const Rows waiting,
        Query(kInvisibleCommitQuery, {absl::StrCat(xid), absl::StrCat(stream_->server_pid())}));
    if (waiting.empty()) {
      visible_xid_ = xid;
      return absl::OkStatus();
    }
    clock_.Sleep(pause);
  }
  return absl::UnavailableError(absl::StrCat(
      "the transaction ", xid,
      " is committed but not yet visible; it may be waiting for a synchronous standby"));
}

absl::StatusOr<std::optional<Table>> PostgresSource::Describe(const pgoutput::Relation& relation) {
  RETURN_IF_ERROR(AwaitVisibility(relation.xid));
  ASSIGN_OR_RETURN(Connection * sql, Sql());
  if (settings_.capture.Captures(relation.schema, relation.name)) return ReadTable(*sql, relation);
  ASSIGN_OR_RETURN(const CatalogTable* parent, FindCapturedParent(relation));
  if (parent == nullptr) return std::nullopt;
  pgoutput::Relation renamed = relation;
  renamed.oid = parent->oid;
  renamed.schema = parent->schema;
  renamed.name = parent->name;
  return ReadTable(*sql, renamed);
}

absl::StatusOr<const CatalogTable*> PostgresSource::FindCapturedParent(
    const pgoutput::Relation& relation) {
  ASSIGN_OR_RETURN(Connection * sql, Sql());
  ASSIGN_OR_RETURN(const Inventory* inventory, TakeInventory(/*may_be_cached=*/true));
  if (inventory->Find(relation.oid) == nullptr) {
    ASSIGN_OR_RETURN(inventory, TakeInventory(/*may_be_cached=*/false));
  }
  const CatalogTable* table = inventory->Find(relation.oid);
  if (table != nullptr && table->parent != 0) return inventory->ReportedAs(*table);
  // A partition that was detached or dropped before its changes were read has no parent any more.
  // It is known by its columns, and by nothing else explaining why it is in the stream.
  const bool all_tables = inventory->publication().all_tables;
  if (inventory->publication().via_root || (table != nullptr && inventory->IsPublished(*table)))
    return nullptr;
  for (const Inventory::Captured& captured : inventory->captured()) {
    if (!captured.table.partitioned || settings_.capture.tables.include.empty()) continue;
    if (all_tables && !absl::StartsWith(relation.name, captured.table.name)) continue;
    ASSIGN_OR_RETURN(const Table parent, ReadTable(*sql, captured.table));
    if (HasSameColumns(relation, parent)) return &captured.table;
  }
  return nullptr;
}

}  // namespace walpost
