#include "walpost/postgres/outbox_sql.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/catalog/table_builder.h"
#include "walpost/postgres/copy_reader.h"
#include "walpost/postgres/table_reader.h"

namespace walpost {
namespace {

constexpr size_t kMaxOutboxTables = 10'000;

// Of the columns and partitions of the table whose OID the expression `oid` gives. A partition that
// is detached must be noticed at once, or later rows of its parent would overtake its own.
std::string FingerprintOf(absl::string_view oid) {
  return absl::StrCat(
      "(SELECT md5(array_agg((attrelid, attname, atttypid, atttypmod, attnotnull) ORDER BY attnum)",
      "::text || ARRAY(WITH RECURSIVE tree(id) AS (SELECT (", oid,
      ")::oid UNION ALL SELECT inhrelid ",
      "FROM pg_inherits JOIN tree ON inhparent = id WHERE NOT inhdetachpending) ",
      "SELECT id FROM tree ORDER BY id)::text) FROM pg_attribute WHERE attnum > 0 AND attrelid = ",
      oid, ")");
}

// The first of `words` that the status column takes: one of an enum's labels, or for text the first
// word, in the letter case of the column's default.
std::string ChooseStatus(const OutboxTable& table, std::initializer_list<const char*> words) {
  const std::optional<size_t> index = table.FindColumn("status");
  if (!index) return "";
  const Column& column = table.table.columns[*index];
  const TypeInfo* type = column.type.get();
  while (type->kind == TypeInfo::Kind::kDomain) type = type->base.get();
  for (const char* word : words) {
    for (const std::string& label : type->labels) {
      if (absl::EqualsIgnoreCase(label, word)) return label;
    }
  }
  if (type->name != "text" && type->name != "varchar" && type->name != "bpchar") return "";
  const std::string initial = column.default_expression.value_or("");
  const bool lower = initial.size() > 1 && initial[0] == '\'' && absl::ascii_islower(initial[1]);
  return lower ? absl::AsciiStrToLower(*words.begin()) : *words.begin();
}

}  // namespace

absl::StatusOr<std::string> ReadSystemId(Connection& connection) {
  const absl::StatusOr<Rows> rows =
      connection.Query("SELECT system_identifier FROM pg_control_system()");
  if (Classify(rows.status()) == Fault::kFatal) return "";
  RETURN_IF_ERROR(rows.status());
  // The replication protocol, which the slot's position goes by, prints it without a sign.
  return absl::StrCat(static_cast<uint64_t>(rows->Integer(0, "system_identifier")));
}

std::vector<TableIdentity> FollowTables(const Inventory& inventory, const TableFilter& filter,
                                        const std::string& system_id,
                                        const std::vector<TableIdentity>& known) {
  std::vector<TableIdentity> captured;
  std::set<uint32_t> read;  // The tables through which rows are read.
  for (const Inventory::Captured& found : inventory.captured()) {
    const CatalogTable& table = found.table;
    captured.push_back({table.oid, table.table_name(), table.table_name(), system_id});
    read.insert(table.oid);
  }
  const auto reader_of = [&](const CatalogTable* table) {
    while (table != nullptr && !read.contains(table->oid)) table = inventory.Find(table->parent);
    return table;
  };
  std::vector<TableIdentity> tables;
  const auto follow = [&](const TableIdentity& was, uint32_t oid, bool detached) {
    const CatalogTable* now = inventory.Find(oid);
    if (now == nullptr || reader_of(now) != nullptr ||
        !filter.Captures(was.name.schema, was.name.name))
      return;
    // In another cluster, as after a dump was restored, the OID may be any table's. pg_upgrade
    // keeps OIDs, and the name then shows that it is the same table.
    if (was.system_id != system_id && now->table_name() != was.current_name) return;
    tables.push_back({oid, was.name, now->table_name(), system_id, {}, detached});
    read.insert(oid);
  };
  for (const TableIdentity& was : known) follow(was, was.oid, was.detached);
  for (const TableIdentity& was : known) {
    for (const uint32_t partition : was.partitions) follow(was, partition, /*detached=*/true);
  }
  std::ranges::sort(tables, {}, &TableIdentity::oid);
  tables.insert(tables.end(), captured.begin(), captured.end());
  std::map<uint32_t, std::vector<uint32_t>> partitions;
  for (const auto& [oid, table] : inventory.tables()) {
    const CatalogTable* reader = table.partitioned ? nullptr : reader_of(&table);
    if (reader != nullptr && reader != &table) partitions[reader->oid].push_back(oid);
  }
  for (TableIdentity& table : tables) table.partitions = std::move(partitions[table.oid]);
  return tables;
}

absl::Status CheckTableCount(const Settings& settings, size_t tables) {
  if (tables > 0 && tables <= kMaxOutboxTables) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the connector captures ", tables, " tables of the database ", settings.database.name,
      "; set table.include.list to the outbox, as schema.table"));
}

absl::Status CheckTimeColumn(const Settings& settings, const OutboxTable& table) {
  const std::string& named = settings.outbox.time_column;
  if (named.empty() || table.has_time) return absl::OkStatus();
  return settings.options.Invalid(
      "walpost.time.column",
      absl::StrCat(table.name(), " has no timestamp or timestamptz column ", named));
}

absl::StatusOr<OutboxSql> OutboxSql::Read(Connection& connection, const Settings& settings,
                                          const Inventory& inventory,
                                          const TableIdentity& identity) {
  const CatalogTable* catalog = inventory.Find(identity.oid);
  CHECK(catalog != nullptr);
  OutboxSql sql = {.catalog = *catalog};
  for (const uint32_t oid : identity.partitions) sql.partitions.push_back(*inventory.Find(oid));
  // Taken first: if the columns change while they are read, it then differs from the table's.
  ASSIGN_OR_RETURN(const Rows now,
                   connection.Query(absl::StrCat(
                       "SELECT ", FingerprintOf(absl::StrCat(identity.oid)), " AS print")));
  if (now.IsNull(0, "print"))
    return Outage(identity.current_name.QualifiedName(), " has just been dropped");
  sql.fingerprint = now.Text(0, "print");
  ASSIGN_OR_RETURN(sql.outbox.facts, ReadFactsOf(connection, *catalog));
  sql.outbox.table = CurrentTable(sql.outbox.facts, *catalog, identity.name);
  ASSIGN_OR_RETURN(sql.order, RowOrder::Read(connection, settings, *catalog));
  sql.outbox.has_time = !sql.order.time_column.empty();
  sql.outbox.time_has_zone = sql.order.time_has_zone;
  sql.outbox.has_published_at = sql.order.has_published_at;
  return sql;
}

std::string OutboxSql::From() const {
  return absl::StrCat(catalog.partitioned ? "" : "ONLY ", SqlName(catalog), " r");
}

std::string OutboxSql::Columns() const {
  return absl::StrJoin(outbox.table.columns, ", ", [](std::string* out, const Column& column) {
    absl::StrAppend(out, "r.", QuoteIdentifier(column.name));
  });
}

std::string OutboxSql::Ref() const {
  const std::string& time = order.time_column;
  return absl::StrCat(
      "concat(r.tableoid, ',', pg_relation_filenode(r.tableoid), ',', r.ctid, ',', r.xmin, ',', ",
      "r.cmin, ',', ",
      time.empty() ? "NULL"
                   : absl::StrCat("CASE WHEN isfinite(r.", time, ") THEN (extract(epoch FROM r.",
                                  time, ") * 1000000)::int8 END"),
      ", ',', ", order.sequence_column.empty() ? "NULL" : "r." + order.sequence_column, ")");
}

std::string OutboxSql::Fingerprint() const {
  return FingerprintOf(absl::StrCat(
      "(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = ",
      QuoteLiteral(catalog.schema), " AND relname = ", QuoteLiteral(catalog.name), ")"));
}

absl::StatusOr<std::string> OutboxSql::InRange(const TimeRange& range) const {
  const std::string& column = order.time_column;
  if ((range.since_us || range.until_us) && column.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(outbox.name(), " has no timestamp column created_at; set walpost.time.column ",
                     "to the column that says when a row was written"));
  }
  std::string sql = "true";
  if (range.since_us)
    absl::StrAppend(&sql, " AND r.", column, " >= ", TimeLiteral(*range.since_us));
  if (range.until_us) absl::StrAppend(&sql, " AND r.", column, " < ", TimeLiteral(*range.until_us));
  return sql;
}

std::string OutboxSql::Match(std::span<const RowRef> rows) const {
  std::string leaves;
  std::string files;
  std::string places;
  std::string versions;
  for (const RowRef& row : rows) {
    const char* comma = places.empty() ? "" : ",";
    absl::StrAppend(&leaves, comma, row.leaf);
    absl::StrAppend(&files, comma, row.file);
    absl::StrAppend(&places, comma, "\"(", row.block, ",", row.offset, ")\"");
    absl::StrAppend(&versions, comma, row.xmin);
  }
  // The statement has locked the leaf by the time that it asks for its file, so no rewrite can come
  // between the two.
  std::string sql = absl::StrCat(
      "unnest('{", leaves, "}'::oid[], '{", files, "}'::oid[], '{", places, "}'::tid[], '{",
      versions, "}'::xid[]) WITH ORDINALITY w(leaf, file, place, version, n) ",
      "WHERE r.ctid = w.place AND r.tableoid = w.leaf AND r.xmin = w.version ",
      "AND pg_relation_filenode(r.tableoid) = w.file");
  // Without the times, each row would be looked for in every partition.
  const auto [oldest, newest] =
      std::minmax_element(rows.begin(), rows.end(),
                          [](const RowRef& a, const RowRef& b) { return a.time_us < b.time_us; });
  if (catalog.partitioned && !rows.empty() && oldest->time_us > 0) {
    absl::StrAppend(&sql, " AND r.", order.time_column, " BETWEEN ", TimeLiteral(oldest->time_us),
                    " AND ", TimeLiteral(newest->time_us));
  }
  return sql;
}

std::string OutboxSql::CopyMatching(std::span<const RowRef> rows) const {
  return kByAddressOnly + CopyOutSql(absl::StrCat("SELECT w.n, ", Columns(), " FROM ", From(), ", ",
                                                  Match(rows), " ORDER BY w.n"),
                                     outbox.table.encoding);
}

std::string OutboxSql::PublishedStatus() const {
  return ChooseStatus(outbox, {"PUBLISHED", "SENT", "PROCESSED", "DELIVERED", "COMPLETED", "DONE"});
}

std::string OutboxSql::FailedStatus() const {
  return ChooseStatus(outbox, {"FAILED", "DEAD", "ERROR"});
}

RowRef ParseRowRef(absl::string_view text, uint16_t table) {
  // "leaf,file,(block,offset),xmin,cmin,time,sequence"; the last two may be empty.
  std::array<int64_t, 8> numbers = {0, 0, 0, 0, 0, 0, RowRef::kNoTime, RowRef::kNoTime};
  const char* at = text.data();
  const char* const end = at + text.size();
  for (int64_t& number : numbers) {
    if (at < end && *at == '(') ++at;
    at = std::from_chars(at, end, number).ptr;
    if (at < end && *at == ')') ++at;
    if (at < end) CHECK(*at++ == ',');
  }
  const auto [leaf, file, block, offset, xmin, command, time_us, sequence] = numbers;
  return {.time_us = time_us,
          .order = sequence != RowRef::kNoTime ? sequence : time_us,
          .leaf = static_cast<uint32_t>(leaf),
          .file = static_cast<uint32_t>(file),
          .block = static_cast<uint32_t>(block),
          .xmin = static_cast<uint32_t>(xmin),
          .command = static_cast<uint32_t>(command),
          .offset = static_cast<uint16_t>(offset),
          .table = table};
}

size_t MatchIndex(absl::string_view number) {
  size_t from_one = 0;
  CHECK(absl::SimpleAtoi(number, &from_one) && from_one > 0);
  return from_one - 1;
}

std::string TimeLiteral(int64_t time_us) {
  return absl::FormatTime("'%E4Y-%m-%d %H:%M:%E6S+00'", absl::FromUnixMicros(time_us),
                          absl::UTCTimeZone());
}

}  // namespace walpost
