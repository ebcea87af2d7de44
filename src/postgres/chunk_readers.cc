#include "walpost/postgres/chunk_readers.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/postgres/catalog_listing.h"
#include "walpost/postgres/publication_plan.h"
#include "walpost/postgres/snapshot_query.h"
#include "walpost/postgres/sql_error.h"

namespace walpost {
namespace {

constexpr char kBeginReading[] = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; ";

// LOCK TABLE needs a right on the whole table, and a SELECT only one on some column. The relay's
// thread waits for this lock, so it soon gives up.
//
// The snapshot is older than the lock. TRUNCATE, or an ALTER TABLE that rewrote the table in
// between, has left it no rows to see. pg_class is read as of the snapshot, and
// pg_relation_filenode() as of now.
constexpr char kLockQuery[] = R"sql(
  SET LOCAL lock_timeout = 25; SELECT FROM {rows} LIMIT 0; SET LOCAL lock_timeout = 0;
  SELECT pg_current_snapshot() AS snapshot, pg_current_wal_flush_lsn() AS flushed,
         bool_or(relfilenode <> pg_relation_filenode(oid)) AS rewritten,
         md5(array_agg(relfilenode ORDER BY oid)::text) AS storage,
         {name}::regclass::oid AS oid
  FROM pg_class WHERE oid = ANY ({oid}::oid || ARRAY(SELECT relid::oid FROM pg_partition_tree({oid})))
)sql";

constexpr char kDefinitionQuery[] = R"sql(
  SELECT concat(ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 ORDER BY attnum),
    ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = $1 AND indisunique ORDER BY 1)) AS definition)sql";

std::string ImportSnapshot(const std::string& name) {
  return name.empty() ? "" : absl::StrCat("SET TRANSACTION SNAPSHOT ", QuoteLiteral(name), "; ");
}

}  // namespace

XidSnapshot SnapshotOf(const Rows& rows) {
  return XidSnapshot::Parse(rows.Text(0, "snapshot")).value_or(XidSnapshot{});
}

absl::StatusOr<Connection> ChunkReaders::Connect() {
  if (!idle_.empty()) {
    Connection connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }
  ASSIGN_OR_RETURN(const Connection* sql, primary_.Sql());
  ASSIGN_OR_RETURN(Connection connection, sql->OpenAnother(Connection::Kind::kSql));
  for (const std::string& statement : settings_.database.initial_statements)
    RETURN_IF_ERROR(connection.Query(statement).status());
  return connection;
}

// A slot's own snapshot lasts only until its stream starts, so a transaction of ours takes it over.
absl::StatusOr<XidSnapshot> ChunkReaders::Anchor(const std::string& exported_name) {
  anchor_.reset();
  ASSIGN_OR_RETURN(Connection connection, Connect());
  ASSIGN_OR_RETURN(const Rows rows,
                   connection.Query(absl::StrCat(
                       kBeginReading, ImportSnapshot(exported_name),
                       "SELECT pg_export_snapshot() AS name, pg_current_snapshot() AS snapshot")));
  anchor_name_ = rows.Text(0, "name");
  anchor_ = std::move(connection);
  return SnapshotOf(rows);
}

void ChunkReaders::Release() {
  anchor_.reset();
  idle_.clear();
}

absl::StatusOr<ChunkReaders::Reading> ChunkReaders::Begin(const CatalogTable& table,
                                                          bool as_of_anchor) {
  if (as_of_anchor && !anchor_) return RestartSession();
  ASSIGN_OR_RETURN(Connection connection, Connect());
  if (const absl::Status begun =
          as_of_anchor ? connection.Query(kBeginReading + ImportSnapshot(anchor_name_)).status()
                       : absl::OkStatus();
      !begun.ok()) {
    // An error of the statement, rather than of the connection, means that the anchor has ended.
    if (Classify(begun) == Fault::kOutage) return begun;
    anchor_.reset();
    return RestartSession();
  }
  const absl::StatusOr<Rows> locked = connection.Query(
      absl::StrCat(as_of_anchor ? "" : kBeginReading,
                   absl::StrReplaceAll(kLockQuery, {{"{rows}", OwnRowsOf(table)},
                                                    {"{name}", QuoteLiteral(SqlName(table))},
                                                    {"{oid}", absl::StrCat(table.oid)}})));
  absl::Status status = Explain(locked.status(), table, PQuser(connection.get()));
  if (locked.ok() && (locked->Oid(0, "oid") != table.oid || locked->Boolean(0, "rewritten"))) {
    if (as_of_anchor && locked->Boolean(0, "rewritten")) anchor_.reset();
    status = RestartSession();
  }
  if (!status.ok()) {
    if (Classify(status) != Fault::kOutage && connection.Query("ROLLBACK").ok())
      Return(std::move(connection));
    return status;
  }
  // The statements that follow are planned by today's catalog, which the snapshot may not see.
  ASSIGN_OR_RETURN(const Rows today, primary_.Query(kDefinitionQuery, {absl::StrCat(table.oid)}));
  return Reading{std::move(connection),
                 {SnapshotOf(*locked), locked->Position(0, "flushed")},
                 today.Text(0, "definition"),
                 locked->Text(0, "storage")};
}

absl::Status ChunkReaders::Explain(const absl::Status& error, const CatalogTable& table,
                                   const std::string& role) {
  const std::string state = SqlStateOf(error);
  if (state == "55P03") return NoAnswer("a lock on ", table.QualifiedName());
  if (state == "42P01" || state == "3F000") return RestartSession();
  if (state != "42501") return error;
  if (table.row_security) return RowSecurityFault(table, role);
  return absl::PermissionDeniedError(
      absl::StrCat(error.message(), ". Its owner must run: GRANT SELECT ON ", SqlName(table),
                   " TO ", QuoteIdentifier(role), ";"));
}

}  // namespace walpost
