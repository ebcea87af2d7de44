#include "walpost/postgres/postgres_outbox.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/postgres/copy_reader.h"
#include "walpost/postgres/snapshot_query.h"

namespace walpost {
namespace {

// Those of the partitions $1 that take a range of the column $2 which ends by $3.
constexpr char kOldPartitionsQuery[] = R"sql(
  SELECT c.oid FROM pg_class c JOIN pg_inherits i ON i.inhrelid = c.oid
  JOIN pg_partitioned_table p ON p.partrelid = i.inhparent AND partstrat = 'r' AND partnatts = 1
  JOIN pg_attribute a ON a.attrelid = p.partrelid AND a.attnum = p.partattrs[0]
  WHERE c.oid = ANY ($1::oid[]) AND CASE WHEN '"' || replace(attname, '"', '""') || '"' = $2 THEN
    substring(pg_get_expr(c.relpartbound, c.oid) FROM ' TO \(''(.*)''\)$')::timestamptz <= $3 END
  ORDER BY relname)sql";

std::string SentCondition(const SentRowsPredicate& sent) {
  switch (sent.kind) {
    case SentRowsPredicate::Kind::kAll:
      return "true";
    case SentRowsPredicate::Kind::kNone:
      return "false";
    case SentRowsPredicate::Kind::kMarked:
      return "r.published_at IS NOT NULL";
    case SentRowsPredicate::Kind::kBeforeXid:
      break;
  }
  // A subtransaction's id is later than its parent's, so it is covered too. A row from before the
  // ids wrapped around may seem to be of the future, with a negative age.
  return absl::StrCat("age(r.xmin) NOT BETWEEN 0 AND age('", sent.xid, "'::xid)");
}

// A value that does not suit its type, or a character that does not suit an encoding.
bool IsDataException(const absl::Status& status) {
  return absl::StartsWith(SqlStateOf(status), "22");
}

std::string SqlNameOf(const OldPartition& partition) {
  return absl::StrCat(QuoteIdentifier(partition.schema), ".", QuoteIdentifier(partition.name));
}

}  // namespace

absl::StatusOr<std::unique_ptr<PostgresOutbox>> PostgresOutbox::Open(
    const Settings& settings, const Clock& clock, const std::vector<TableIdentity>& known) {
  ASSIGN_OR_RETURN(Connection connection, Connection::OpenPrimary(settings.database, clock));
  ASSIGN_OR_RETURN(const Inventory inventory, ReadInventory(connection, settings));
  ASSIGN_OR_RETURN(const std::string system_id, ReadSystemId(connection));
  std::vector<TableIdentity> found = FollowTables(inventory, settings.capture, system_id, known);
  // What was detached is no longer the outbox, and may be somebody's archive.
  std::erase_if(found, [](const TableIdentity& table) { return table.detached; });
  RETURN_IF_ERROR(CheckTableCount(settings, found.size()));
  std::vector<OutboxSql> tables;
  for (const TableIdentity& identity : found) {
    ASSIGN_OR_RETURN(OutboxSql table, OutboxSql::Read(connection, settings, inventory, identity));
    const auto is_filtered = [](const CatalogTable& each) { return each.row_filtered; };
    if (is_filtered(table.catalog) || std::ranges::any_of(table.partitions, is_filtered)) {
      ASSIGN_OR_RETURN(
          table.published_rows,
          PublishedRows(connection, inventory, {table.catalog, identity.name, table.partitions}));
    }
    table.outbox.index = static_cast<uint16_t>(tables.size());
    tables.push_back(std::move(table));
  }
  return std::make_unique<PostgresOutbox>(std::move(connection), std::move(tables));
}

std::vector<OutboxTable> PostgresOutbox::tables() const {
  std::vector<OutboxTable> tables;
  tables.reserve(tables_.size());
  for (const OutboxSql& table : tables_) tables.push_back(table.outbox);
  return tables;
}

absl::StatusOr<std::optional<int64_t>> PostgresOutbox::ReadTime(absl::string_view flag,
                                                                absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) return std::nullopt;
  const bool is_date = text.size() >= 10 && text[4] == '-' && text[7] == '-';
  const absl::Status invalid = absl::InvalidArgumentError(absl::StrCat(
      flag, ": '", text, "' is neither an age, such as 90s, 15m, 12h or 7d, nor a time ",
      "since 1970, such as 2025-06-30 or 2025-06-30T14:00:00Z"));
  // PostgreSQL would take a bare number for seconds, which nobody means.
  if (!is_date && !absl::ascii_isalpha(text.back())) return invalid;
  const absl::StatusOr<Rows> read = connection_.Query(
      absl::StrCat("SELECT (extract(epoch FROM ",
                   is_date ? "$1::timestamptz" : "now() - greatest($1::interval, -$1::interval)",
                   ") * 1000000)::int8 AS time_us"),
      {std::string(text)});
  if (Classify(read.status()) == Fault::kOutage) return read.status();
  if (!read.ok() || (is_date && read->Integer(0, "time_us") < 0)) return invalid;
  return std::max<int64_t>(read->Integer(0, "time_us"), 0);
}

absl::Status PostgresOutbox::CheckUnchanged(const OutboxSql& table) {
  ASSIGN_OR_RETURN(const Rows now,
                   connection_.Query(absl::StrCat("SELECT ", table.Fingerprint(), " AS print")));
  if (now.Text(0, "print") == table.fingerprint) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(table.catalog.QualifiedName(), " has just changed; run the command again"));
}

// The locks come before the snapshot: to an older one, a table that ALTER TABLE has rewritten looks
// empty.
absl::Status PostgresOutbox::BeginSnapshot(const std::vector<const OutboxTable*>& tables) {
  std::string sql = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; ";
  for (const OutboxTable* table : tables) {
    absl::StrAppend(&sql, "LOCK TABLE ", SqlName(tables_[table->index].catalog),
                    " IN ACCESS SHARE MODE; ");
  }
  RETURN_IF_ERROR(connection_.Execute(sql + "SELECT").status());
  for (const OutboxTable* table : tables) RETURN_IF_ERROR(CheckUnchanged(tables_[table->index]));
  return absl::OkStatus();
}

absl::Status PostgresOutbox::Copy(const std::string& sql,
                                  absl::FunctionRef<absl::Status(std::span<const Cell>)> visit) {
  CopyReader reader(connection_);
  RETURN_IF_ERROR(reader.Start(sql));
  for (CopyRow row;;) {
    ASSIGN_OR_RETURN(const bool found, reader.Next(row));
    if (!found) return absl::OkStatus();
    RETURN_IF_ERROR(visit(row.cells));
  }
}

absl::Status PostgresOutbox::Scan(const OutboxTable& table, const RowFilter& filter,
                                  const SentRowsPredicate& sent, ScanVisitor visit) {
  const OutboxSql& sql = tables_[table.index];
  ASSIGN_OR_RETURN(std::string condition, sql.InRange(filter.range));
  for (const RowFilter::Choice& choice : filter.choices) {
    absl::StrAppend(&condition, " AND r.", QuoteIdentifier(choice.column),
                    choice.as_text ? "::text" : "", " = ANY (",
                    QuoteLiteral(ArrayLiteral(choice.values)), ")");
  }
  const std::string select =
      absl::StrCat("SELECT ", sql.Ref(), ", ", SentCondition(sent), ", ", sql.Columns(), " FROM ",
                   sql.From(), " WHERE ", condition);
  const absl::Status status =
      Copy(CopyOutSql(select, table.table.encoding), [&](std::span<const Cell> cells) {
        return visit(ParseRowRef(cells[0].text, table.index), cells[1].text == "t",
                     cells.subspan(2));
      });
  if (filter.choices.empty() || !IsDataException(status)) return status;
  return absl::InvalidArgumentError(
      absl::StrCat("a chosen value does not suit its column: ", status.message()));
}

absl::Status PostgresOutbox::Fetch(const OutboxTable& table, std::span<const RowRef> rows,
                                   RowVisitor visit) {
  return Copy(tables_[table.index].CopyMatching(rows), [&](std::span<const Cell> cells) {
    return visit(rows[MatchIndex(cells[0].text)], cells.subspan(1));
  });
}

absl::StatusOr<std::optional<std::vector<KeptCell>>> PostgresOutbox::FindRow(
    const OutboxTable& table, const std::vector<KeptCell>& values) {
  const OutboxSql& sql = tables_[table.index];
  std::string select =
      absl::StrCat("SELECT ", sql.Columns(), " FROM ", sql.From(), " WHERE ", sql.published_rows);
  for (const KeptCell& value : values) {
    // Only the types of a key are sure to have an equality operator.
    const std::string column = "r." + QuoteIdentifier(value.column);
    const std::string compared = table.table.key.empty() ? "concat(" + column + ")" : column;
    absl::StrAppend(&select, " AND ",
                    value.text ? absl::StrCat(compared, " = ", QuoteLiteral(*value.text))
                               : column + " IS NULL");
  }
  std::optional<std::vector<KeptCell>> row;
  const absl::Status status =
      Copy(CopyOutSql(select + " LIMIT 1", table.table.encoding), [&](std::span<const Cell> cells) {
        std::vector<KeptCell>& kept = row.emplace();
        for (size_t i = 0; i < cells.size(); ++i) {
          kept.push_back({table.table.columns[i].name});
          if (cells[i].state == Cell::State::kText) kept.back().text = std::string(cells[i].text);
        }
        return absl::OkStatus();
      });
  // The server's message would quote the value.
  if (IsDataException(status))
    return EventFault("its row cannot be looked up (SQLSTATE ", SqlStateOf(status), ")");
  RETURN_IF_ERROR(status);
  // If another table has taken the name, then what was found, or not found, means nothing.
  RETURN_IF_ERROR(CheckUnchanged(sql));
  return row;
}

absl::Status PostgresOutbox::ScanAll(const OutboxTable& table, bool versions, Visitor visit) {
  const OutboxSql& sql = tables_[table.index];
  RETURN_IF_ERROR(BeginSnapshot({&table}));
  ASSIGN_OR_RETURN(const Rows now,
                   connection_.Query("SELECT pg_snapshot_xmax(pg_current_snapshot()) AS next, "
                                     "min(age(xmin)) FILTER (WHERE age(xmin) >= 0) AS age "
                                     "FROM pg_attribute WHERE attrelid = $1 AND attnum > 0",
                                     {absl::StrCat(sql.catalog.oid)}));
  const std::string version_columns =
      absl::StrCat("r.xmin, age(r.xmin) NOT BETWEEN 0 AND ", now.Integer(0, "age") - 1, ", ");
  const std::string select = absl::StrCat("SELECT ", versions ? version_columns : "", sql.Columns(),
                                          " FROM ", sql.From(), " WHERE ", sql.published_rows);
  RowVersion version = {.snapshot_xmax = versions ? now.Oid(0, "next") : 0};
  RETURN_IF_ERROR(Copy(CopyOutSql(select, table.table.encoding), [&](std::span<const Cell> cells) {
    if (!versions) return visit(version, cells);
    CHECK(absl::SimpleAtoi(cells[0].text, &version.xmin));
    version.predates_columns = cells[1].text == "t";
    return visit(version, cells.subspan(2));
  }));
  return EndSnapshot();
}

// A partitioned table holds no rows, so only its partitions have such values.
absl::StatusOr<std::vector<KeptCell>> PostgresOutbox::ReadInitialValues(const OutboxTable& table) {
  const OutboxSql& sql = tables_[table.index];
  std::vector<std::string> oids = {absl::StrCat(sql.catalog.oid)};
  for (const CatalogTable& leaf : sql.partitions) oids.push_back(absl::StrCat(leaf.oid));
  ASSIGN_OR_RETURN(const Rows rows,
                   connection_.Query("SELECT DISTINCT attname, array_to_string(attmissingval, '') "
                                     "AS initial FROM pg_attribute "
                                     "WHERE attrelid = ANY ($1::oid[]) AND atthasmissing",
                                     {ArrayLiteral(oids)}));
  std::vector<KeptCell> values;
  values.reserve(table.table.columns.size());
  for (const Column& column : table.table.columns) values.push_back({column.name});
  for (int i = 0; i < rows.size(); ++i) {
    if (const std::optional<size_t> column = table.FindColumn(rows.Text(i, "attname")))
      values[*column].text = rows.Text(i, "initial");
  }
  return values;
}

absl::StatusOr<KeyCondition> PostgresOutbox::BeginKeyCondition(const Table& table,
                                                               std::span<const int> cells) {
  std::vector<KeyCondition::Part> parts;
  for (const int cell : cells) {
    const Column& column = table.columns[cell];
    ASSIGN_OR_RETURN(KeyEquality equality, KeyEquality::Read(connection_, column.type->oid));
    parts.push_back({column.name, std::move(equality)});
  }
  return KeyCondition(std::move(parts));
}

absl::Status PostgresOutbox::ScanMarks(
    const OutboxTable& table, const TimeRange& range,
    absl::FunctionRef<absl::Status(const RowRef&, PollMark)> visit) {
  const OutboxSql& sql = tables_[table.index];
  ASSIGN_OR_RETURN(const std::string condition, sql.InRange(range));
  const std::string failed = sql.FailedStatus();
  const std::string select =
      absl::StrCat("SELECT ", sql.Ref(), ", r.published_at IS NULL, ",
                   failed.empty() ? "false" : "r.status = " + QuoteLiteral(failed), " FROM ",
                   sql.From(), " WHERE ", condition);
  return Copy(CopyOutSql(select, table.table.encoding), [&](std::span<const Cell> cells) {
    return visit(ParseRowRef(cells[0].text, table.index), cells[1].text == "t" ? PollMark::kPending
                                                          : cells[2].text == "t"
                                                              ? PollMark::kDeadLettered
                                                              : PollMark::kPublished);
  });
}

absl::StatusOr<std::vector<OldPartition>> PostgresOutbox::FindOldPartitions(
    const OutboxTable& table, int64_t before_us) {
  const OutboxSql& sql = tables_[table.index];
  std::map<uint32_t, OldPartition> partitions;
  std::vector<std::string> oids;
  for (const CatalogTable& leaf : sql.partitions) {
    oids.push_back(absl::StrCat(leaf.oid));
    partitions[leaf.oid] = {leaf.oid, leaf.schema, leaf.name, leaf.owned};
  }
  ASSIGN_OR_RETURN(const Rows rows, connection_.Query(kOldPartitionsQuery,
                                                      {ArrayLiteral(oids), sql.order.time_column,
                                                       FormatUtc(before_us)}));
  std::vector<OldPartition> old(rows.size());
  for (int i = 0; i < rows.size(); ++i) old[i] = partitions.at(rows.Oid(i, "oid"));
  return old;
}

// The partition was chosen a while ago. Since then it may have been detached, to be kept, or
// another table may have taken its name.
absl::StatusOr<bool> PostgresOutbox::HoldsOnly(const OutboxTable& table,
                                               const OldPartition& partition, const RowSum& sum) {
  const std::string name = SqlNameOf(partition);
  ASSIGN_OR_RETURN(
      const Rows now,
      connection_.Execute(absl::StrCat(
          "SELECT count(*) = ", sum.rows, " AND coalesce(sum(xmin::text::int8), 0) = ", sum.xmins,
          " AND ", QuoteLiteral(name), "::regclass::oid = ", partition.oid, " AND ",
          tables_[table.index].catalog.oid, " IN (SELECT relid::oid FROM pg_partition_ancestors(",
          partition.oid, ")) AS same FROM ", name)));
  return now.Boolean(0, "same");
}

// The first lock keeps new rows and DDL out of the partition. Dropping it locks the parent too, and
// the application's inserts queue behind that, so it waits only for a moment.
absl::StatusOr<bool> PostgresOutbox::DropIfHoldsOnly(const OutboxTable& table,
                                                     const OldPartition& partition,
                                                     const RowSum& sum) {
  const auto attempt = [&]() -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(connection_
                        .Execute(absl::StrCat("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL ",
                                              "lock_timeout = '500ms'; LOCK TABLE ",
                                              SqlNameOf(partition), " IN SHARE MODE"))
                        .status());
    ASSIGN_OR_RETURN(const bool same, HoldsOnly(table, partition, sum));
    if (same) RETURN_IF_ERROR(connection_.Execute("DROP TABLE " + SqlNameOf(partition)).status());
    return same;
  };
  const absl::StatusOr<bool> dropped = attempt();
  RETURN_IF_ERROR(connection_.Query(dropped.ok() ? "COMMIT" : "ROLLBACK").status());
  return dropped;
}

absl::StatusOr<int64_t> PostgresOutbox::Delete(const OutboxTable& table,
                                               std::span<const RowRef> rows) {
  const OutboxSql& sql = tables_[table.index];
  ASSIGN_OR_RETURN(const Rows deleted,
                   connection_.Execute(absl::StrCat(
                       kByAddressOnly, "WITH gone AS (DELETE FROM ", sql.From(), " USING ",
                       sql.Match(rows), " RETURNING 1) SELECT count(*) AS gone FROM gone")));
  return deleted.Integer(0, "gone");
}

}  // namespace walpost
