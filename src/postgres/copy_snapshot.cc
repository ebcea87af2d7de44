#include "walpost/postgres/copy_snapshot.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/stable_hash.h"
#include "walpost/base/status.h"
#include "walpost/postgres/copy_scan.h"
#include "walpost/postgres/scan_order.h"
#include "walpost/postgres/snapshot_query.h"
#include "walpost/postgres/sql_error.h"

namespace walpost {
namespace {

// A transaction keeps its locks until others can see it. A prepared one keeps only its real id.
constexpr char kWritersQuery[] = R"sql(
  SELECT DISTINCT x.transactionid AS xid
  FROM pg_locks t JOIN pg_locks x ON x.virtualtransaction = t.virtualtransaction
  WHERE t.relation = ANY ($1::oid[]) AND t.mode = 'RowExclusiveLock' AND t.granted
    AND t.database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock')sql";

}  // namespace

absl::StatusOr<std::unique_ptr<TableScan>> CopySnapshotReader::Open(
    const Inventory& inventory, const Inventory::Captured& captured, const ScanRequest& request) {
  return OpenCopyScan(settings_, readers_, inventory, captured, request);
}

absl::StatusOr<bool> CopySnapshotReader::HasRows(const Inventory& inventory,
                                                 const Inventory::Captured& captured,
                                                 const ScanRequest& request) {
  ASSIGN_OR_RETURN(ChunkReaders::Reading reading,
                   readers_.Begin(captured.table, request.as_of_anchor));
  Connection& connection = reading.connection;
  ASSIGN_OR_RETURN(const ChosenRows rows,
                   ChooseRows(connection, settings_, inventory, captured, request));
  const absl::StatusOr<Rows> found = connection.Query(absl::StrCat(
      "SET LOCAL statement_timeout = 1000; SELECT FROM ", rows.from, " WHERE ", rows.where, " AND ",
      PartCondition({.xmin = "xmin"}, request, reading.moment.snapshot), " LIMIT 1"));
  if (SqlStateOf(found.status()) != "57014") RETURN_IF_ERROR(WithoutData(found.status()));
  RETURN_IF_ERROR(connection.Query("ROLLBACK").status());
  readers_.Return(std::move(connection));
  return !found.ok() || !found->empty();
}

absl::StatusOr<XidSnapshot> CopySnapshotReader::Now() {
  ASSIGN_OR_RETURN(const Rows rows, primary_.Query("SELECT pg_current_snapshot() AS snapshot"));
  return SnapshotOf(rows);
}

absl::StatusOr<std::vector<uint32_t>> CopySnapshotReader::FindWriters(
    const std::vector<uint32_t>& oids) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      primary_.Query(kWritersQuery, {absl::StrCat("{", absl::StrJoin(oids, ","), "}")}));
  std::vector<uint32_t> xids(rows.size());
  for (int i = 0; i < rows.size(); ++i) xids[i] = rows.Oid(i, "xid");
  return xids;
}

absl::StatusOr<bool> CopySnapshotReader::MayCommitsAwaitRelay() {
  ASSIGN_OR_RETURN(const Rows rows, primary_.Query(kMayAwaitUsSql));
  return rows.Boolean(0, "may_await_us");
}

std::string CopySnapshotReader::Channel() const {
  return absl::StrCat("walpost_", absl::Hex(StableHash(settings_.database.slot_name)));
}

absl::Status CopySnapshotReader::CallRelay() {
  return primary_.Query("NOTIFY " + Channel()).status();
}

absl::StatusOr<bool> CopySnapshotReader::WasCalled() {
  ASSIGN_OR_RETURN(Connection * sql, primary_.Sql());
  bool called = !listens_;
  RETURN_IF_ERROR(listens_ ? sql->Consume() : sql->Query("LISTEN " + Channel()).status());
  listens_ = true;
  while (PGnotify* call = PQnotifies(sql->get())) {
    PQfreemem(call);
    called = true;
  }
  return called;
}

void CopySnapshotReader::Disconnect() {
  readers_.Release();
  listens_ = false;
}

}  // namespace walpost
