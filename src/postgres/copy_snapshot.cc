#include "walpost/postgres/copy_snapshot.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/backoff.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/postgres/copy_reader.h"
#include "walpost/postgres/publication_plan.h"
#include "walpost/postgres/snapshot_query.h"
#include "walpost/postgres/table_reader.h"

namespace walpost {
namespace {

constexpr int kSilencesBeforeReport = 10;

// The sessions that may be writing to the tables. A prepared transaction keeps only its real id.
constexpr char kWritersQuery[] = R"sql(
  SELECT DISTINCT x.transactionid AS xid
  FROM pg_locks t JOIN pg_locks x ON x.virtualtransaction = t.virtualtransaction
  WHERE t.relation = ANY ($1::oid[]) AND t.mode = 'RowExclusiveLock' AND t.granted
    AND t.database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock')sql";

// Differs between two moments if a statement in between has renamed one of the tables, changed its
// columns or partitions, or given it new storage.
constexpr char kDefinitionsQuery[] = R"sql(
  SELECT md5(array_agg(concat(c.oid, ':', c.relfilenode, ':', c.relname, ':', n.nspname,
    ARRAY(SELECT (attnum, attname, atttypid) FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum),
    ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid ORDER BY 1)) ORDER BY c.oid)::text)
    AS definitions
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = ANY ($1::oid[]))sql";

// In the order of table.include.list, and within one of its patterns by name.
std::vector<const Inventory::Captured*> ChooseTables(const Inventory& inventory,
                                                     const Settings& settings,
                                                     const SnapshotScope& scope) {
  const std::vector<Regex>& patterns = settings.capture.tables.include;
  std::multimap<ptrdiff_t, const Inventory::Captured*> ranked;
  for (const Inventory::Captured& captured : inventory.captured()) {
    const std::string name = captured.reported.QualifiedName();
    const bool wanted = scope.tables.empty()
                            ? scope.only_pending || settings.snapshot.tables.Allows(name)
                            : scope.tables.Contains(captured.table.oid, name);
    if (!wanted || captured.leaves.empty()) continue;
    const auto matches = [&](const Regex& pattern) { return pattern.Matches(name); };
    ranked.emplace(absl::c_find_if(patterns, matches) - patterns.begin(), &captured);
  }
  std::vector<const Inventory::Captured*> chosen;
  for (const auto& [rank, captured] : ranked) chosen.push_back(captured);
  return chosen;
}

// An array of the tables and their partitions.
std::string OidsOf(const std::vector<const Inventory::Captured*>& tables) {
  std::vector<uint32_t> oids;
  for (const Inventory::Captured* captured : tables) {
    oids.push_back(captured->table.oid);
    for (const CatalogTable& leaf : captured->leaves) oids.push_back(leaf.oid);
  }
  return absl::StrCat("{", absl::StrJoin(oids, ","), "}");
}

class CopySnapshot : public Snapshot {
 public:
  CopySnapshot(Connection connection, const Settings& settings,
               std::function<absl::Status()> while_silent)
      : connection_(std::move(connection)),
        settings_(settings),
        while_silent_(std::move(while_silent)),
        reader_(connection_, [this] { return OnSilence(); }) {}

  absl::Status Open(Primary& primary, const std::string& exported_name, const SnapshotScope& scope);

  const std::vector<SnapshotTable>& tables() const override { return tables_; }
  uint32_t xid() const override { return xid_; }
  absl::StatusOr<std::optional<SnapshotRow>> Next() override;

 private:
  absl::Status OnSilence();
  absl::Status Lock(const Inventory::Captured& captured);
  absl::Status AddTable(const Inventory& inventory, const Inventory::Captured& captured,
                        bool only_pending);

  Connection connection_;
  const Settings& settings_;
  std::function<absl::Status()> while_silent_;
  uint32_t xid_ = 0;
  std::vector<SnapshotTable> tables_;
  std::vector<std::string> queries_;
  size_t current_ = 0;
  CopyReader reader_;
  std::array<CopyRow, 2> lines_;
  int silences_ = 0;
  size_t rows_ = 0;
};

absl::Status CopySnapshot::Open(Primary& primary, const std::string& exported_name,
                                const SnapshotScope& scope) {
  for (const std::string& statement : settings_.database.initial_statements)
    RETURN_IF_ERROR(connection_.Query(statement).status());
  ASSIGN_OR_RETURN(const Rows begun,
                   connection_.Query(absl::StrCat(
                       "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; ",
                       exported_name.empty() ? ""
                                             : absl::StrCat("SET TRANSACTION SNAPSHOT ",
                                                            QuoteLiteral(exported_name), "; "),
                       "SELECT pg_snapshot_xmax(pg_current_snapshot()) AS xid")));
  xid_ = begun.Oid(0, "xid");
  ASSIGN_OR_RETURN(const Inventory inventory,
                   ReadInventory(connection_, settings_, scope.former_names));
  const std::vector<const Inventory::Captured*> chosen = ChooseTables(inventory, settings_, scope);
  for (const Inventory::Captured* captured : chosen) RETURN_IF_ERROR(Lock(*captured));
  // The snapshot is older than its locks. TRUNCATE, or an ALTER TABLE that rewrote a table in
  // between, has left it no rows to see, and after a rename it would read the wrong table or
  // column.
  ASSIGN_OR_RETURN(const Rows then, connection_.Query(kDefinitionsQuery, {OidsOf(chosen)}));
  ASSIGN_OR_RETURN(const Rows now, primary.Query(kDefinitionsQuery, {OidsOf(chosen)}));
  if (then.Text(0, "definitions") != now.Text(0, "definitions"))
    return Outage("a table was altered as the snapshot began, so it begins again");
  for (const Inventory::Captured* captured : chosen) {
    RETURN_IF_ERROR(Annotate(AddTable(inventory, *captured, scope.only_pending),
                             "cannot take the snapshot of " + captured->table.QualifiedName()));
  }
  return absl::OkStatus();
}

// LOCK TABLE needs a right on the whole table, and a SELECT only one on some column.
absl::Status CopySnapshot::Lock(const Inventory::Captured& captured) {
  const std::string name = captured.table.QualifiedName();
  bool told = false;
  const absl::Status locked =
      connection_
          .Execute(absl::StrCat("SELECT FROM ", OwnRowsOf(captured.table), " LIMIT 0"),
                   [&] {
                     if (!std::exchange(told, true))
                       LogInfo("the snapshot is waiting for a lock on ", name);
                     return while_silent_();
                   })
          .status();
  const std::string state = SqlStateOf(locked);
  if (state == "42P01" || state == "3F000")
    return Outage("cannot take the snapshot of ", name, ": it has just been dropped or renamed");
  if (state != "42501") return Annotate(locked, "cannot take the snapshot of " + name);
  const std::string role = PQuser(connection_.get());
  if (captured.table.row_security) return RowSecurityFault(captured.table, role);
  return absl::PermissionDeniedError(absl::StrCat(
      "cannot take the snapshot: ", locked.message(), ". Its owner must run: GRANT SELECT ON ",
      SqlName(captured.table), " TO ", QuoteIdentifier(role), ";"));
}

absl::Status CopySnapshot::AddTable(const Inventory& inventory, const Inventory::Captured& captured,
                                    bool only_pending) {
  SnapshotTable& table = tables_.emplace_back();
  ASSIGN_OR_RETURN(table.table, ReadTable(connection_, captured, /*for_snapshot=*/true));
  for (const CatalogTable& leaf : captured.leaves) table.estimated_rows += leaf.estimated_rows;
  ASSIGN_OR_RETURN(const std::string select, SnapshotQuery(connection_, settings_, inventory,
                                                           captured, table.table, only_pending));
  queries_.push_back(CopyOutSql(select, table.table.encoding));
  return absl::OkStatus();
}

absl::Status CopySnapshot::OnSilence() {
  if (++silences_ == kSilencesBeforeReport) {
    LogInfo("snapshot of ", tables_[current_].table.QualifiedName(),
            ": waiting for PostgreSQL after ", rows_, " rows in all");
  }
  return while_silent_();
}

absl::StatusOr<std::optional<SnapshotRow>> CopySnapshot::Next() {
  CopyRow& line = lines_[rows_ % lines_.size()];
  silences_ = 0;
  for (; current_ < tables_.size(); ++current_) {
    if (!reader_.active()) RETURN_IF_ERROR(reader_.Start(queries_[current_]));
    ASSIGN_OR_RETURN(const bool found, reader_.Next(line));
    if (!found) continue;
    const Table& table = tables_[current_].table;
    if (table.columns.empty()) line.cells.clear();
    if (line.cells.size() != table.columns.size())
      return absl::DataLossError(absl::StrCat("malformed snapshot row of ", table.QualifiedName()));
    ++rows_;
    return SnapshotRow{current_, line.cells};
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Snapshot>> CopySnapshotReader::Open(const std::string& exported_name,
                                                                   const SnapshotScope& scope) {
  if (scope.await_writers) RETURN_IF_ERROR(AwaitWriters(scope));
  ASSIGN_OR_RETURN(const Connection* sql, primary_.Sql());
  ASSIGN_OR_RETURN(Connection connection, sql->OpenAnother(Connection::Kind::kSql));
  // The other connection notices a server that has gone while this one waits.
  const auto while_silent = [this] {
    return clock_.stop_requested() ? StopRequested() : primary_.Query("SELECT").status();
  };
  auto snapshot = std::make_unique<CopySnapshot>(std::move(connection), settings_, while_silent);
  RETURN_IF_ERROR(snapshot->Open(primary_, exported_name, scope));
  return snapshot;
}

// A lock that conflicts with theirs would do the same, but would make new writers queue behind it.
absl::Status CopySnapshotReader::AwaitWriters(const SnapshotScope& scope) {
  ASSIGN_OR_RETURN(Connection * sql, primary_.Sql());
  ASSIGN_OR_RETURN(const Inventory inventory, ReadInventory(*sql, settings_, scope.former_names));
  ASSIGN_OR_RETURN(const Rows writers,
                   sql->Query(kWritersQuery, {OidsOf(ChooseTables(inventory, settings_, scope))}));
  Backoff backoff(clock_, absl::Milliseconds(2), absl::Milliseconds(200));
  absl::Time report_at = clock_.Now() + absl::Seconds(1);
  for (int i = 0; i < writers.size();) {
    if (clock_.stop_requested()) return StopRequested();
    const std::string xid = writers.Text(i, "xid");
    ASSIGN_OR_RETURN(const Rows open,
                     sql->Query("SELECT FROM pg_locks WHERE transactionid = $1::xid AND granted "
                                "AND mode = 'ExclusiveLock'",
                                {xid}));
    if (open.empty()) {
      ++i;
      continue;
    }
    if (clock_.Now() >= report_at) {
      LogInfo("the snapshot is waiting for the open transaction ", xid, " to end");
      report_at = clock_.Now() + absl::Minutes(1);
    }
    backoff.Sleep();
  }
  return absl::OkStatus();
}

}  // namespace walpost
