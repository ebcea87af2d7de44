#include "walpost/outbox/outbox_table.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "walpost/base/status.h"
#include "walpost/postgres/copy_reader.h"
#include "walpost/postgres/table_reader.h"
#include "walpost/transform/event_router_options.h"

namespace walpost {
namespace {

constexpr size_t kMaxOutboxTables = 10'000;

// Those of the first event router whose columns the table has.
absl::StatusOr<std::optional<EventColumns>> FindEventColumns(const Settings& settings,
                                                             const OutboxTable& table) {
  for (const std::string& alias : settings.options.List("transforms")) {
    const Options options = settings.options.Scope(absl::StrCat("transforms.", alias, "."));
    if (!absl::EndsWithIgnoreCase(options.String("type", ""), "EventRouter")) continue;
    ASSIGN_OR_RETURN(const EventRouterOptions router, EventRouterOptions::Read({options}));
    if (!table.FindColumn(router.id.name) || !table.FindColumn(router.key.name) ||
        !table.FindColumn(router.route.name) || !table.FindColumn(router.payload.name)) {
      continue;
    }
    EventColumns columns = {router.id.name, router.key.name, router.route.name,
                            options.String("table.field.event.type", "")};
    if (!table.FindColumn(columns.type)) {
      const std::optional<int> usual = table.plan->type_column;
      columns.type = usual ? table.table.columns[*usual].name : "";
    }
    return columns;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::vector<OutboxTable>> OutboxTable::ReadAll(Connection& connection,
                                                              const Settings& settings,
                                                              Pipeline& pipeline) {
  ASSIGN_OR_RETURN(const Inventory inventory, Inventory::Read(connection, settings));
  if (inventory.captured().empty() || inventory.captured().size() > kMaxOutboxTables) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the connector captures ", inventory.captured().size(), " tables of the database ",
        settings.database.name, "; set table.include.list to the outbox, as schema.table"));
  }
  std::vector<OutboxTable> tables;
  for (const Inventory::Captured& captured : inventory.captured()) {
    OutboxTable table = {.index = static_cast<uint16_t>(tables.size()),
                         .catalog = captured.table,
                         .leaves = captured.leaves};
    ASSIGN_OR_RETURN(const Rows now, connection.Query(absl::StrCat(
                                         "SELECT ", table.FingerprintSql(), " AS print")));
    table.fingerprint = now.Text(0, "print");
    ASSIGN_OR_RETURN(table.table, ReadTable(connection, captured.table));
    ASSIGN_OR_RETURN(table.order, RowOrder::Read(connection, settings, captured.table));
    table.plan = pipeline.Compile(table.table);
    ASSIGN_OR_RETURN(table.events, FindEventColumns(settings, table));
    const std::string& named = settings.outbox.time_column;
    if (!named.empty() && table.order.time_column.empty() &&
        (table.events || settings.outbox.polling)) {
      return settings.options.Invalid(
          "walpost.time.column",
          absl::StrCat(table.name(), " has no timestamp or timestamptz column ", named));
    }
    tables.push_back(std::move(table));
  }
  return tables;
}

std::optional<size_t> OutboxTable::FindColumn(absl::string_view column) const {
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (table.columns[i].name == column) return i;
  }
  return std::nullopt;
}

std::string OutboxTable::Sql() const {
  return absl::StrCat(catalog.partitioned ? "" : "ONLY ", catalog.SqlName(), " r");
}

std::string OutboxTable::ColumnsSql() const {
  return absl::StrJoin(table.columns, ", ", [](std::string* out, const Column& column) {
    absl::StrAppend(out, "r.", QuoteIdentifier(column.name));
  });
}

std::string OutboxTable::RefSql() const {
  const std::string& time = order.time_column;
  return absl::StrCat(
      "concat(r.tableoid, ',', r.ctid, ',', r.xmin, ',', r.cmin, ',', ",
      time.empty() ? "NULL"
                   : absl::StrCat("CASE WHEN isfinite(r.", time, ") THEN (extract(epoch FROM r.",
                                  time, ") * 1000000)::int8 END"),
      ", ',', ", order.sequence_column.empty() ? "NULL" : "r." + order.sequence_column, ")");
}

std::string OutboxTable::FingerprintSql() const {
  return absl::StrCat(
      "(SELECT md5(array_agg((attrelid, attname, atttypid, atttypmod, attnotnull) ORDER BY "
      "attnum)::text) FROM pg_attribute WHERE attnum > 0 AND attrelid = (SELECT c.oid FROM "
      "pg_class "
      "c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = ",
      QuoteLiteral(catalog.schema), " AND relname = ", QuoteLiteral(catalog.name), "))");
}

std::string OutboxTable::Match(std::span<const RowRef> rows) const {
  std::string leaf_list;
  std::string places;
  std::string versions;
  for (const RowRef& row : rows) {
    const char* comma = places.empty() ? "" : ",";
    absl::StrAppend(&leaf_list, comma, row.leaf);
    absl::StrAppend(&places, comma, "\"(", row.block, ",", row.offset, ")\"");
    absl::StrAppend(&versions, comma, row.xmin);
  }
  std::string sql =
      absl::StrCat("unnest('{", leaf_list, "}'::oid[], '{", places, "}'::tid[], '{", versions,
                   "}'::xid[]) WITH ORDINALITY w(leaf, place, version, n) "
                   "WHERE r.ctid = w.place AND r.tableoid = w.leaf AND r.xmin = w.version");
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

std::string OutboxTable::CopySql(std::span<const RowRef> rows, const std::string& columns) const {
  return absl::StrCat(kByAddressOnly, "COPY (SELECT w.n, ", columns, " FROM ", Sql(), ", ",
                      Match(rows), " ORDER BY w.n) TO STDOUT");
}

std::string TimeLiteral(int64_t time_us) {
  return absl::FormatTime("'%E4Y-%m-%d %H:%M:%E6S+00'", absl::FromUnixMicros(time_us),
                          absl::UTCTimeZone());
}

absl::Status ReadCopyLines(Connection& connection, const Clock& clock, const std::string& sql,
                           absl::FunctionRef<absl::Status(CopyData& line)> visit) {
  RETURN_IF_ERROR(connection.Execute(sql).status());
  for (CopyData line;;) {
    ASSIGN_OR_RETURN(const Connection::Copy copy, connection.TakeCopyData(line));
    if (copy == Connection::Copy::kEnded) return absl::OkStatus();
    if (copy == Connection::Copy::kData) {
      RETURN_IF_ERROR(visit(line));
      continue;
    }
    if (clock.stop_requested()) return absl::CancelledError("stop requested");
    connection.Await(absl::Milliseconds(100));
    RETURN_IF_ERROR(connection.Consume());
  }
}

absl::Status ReadCopyRows(Connection& connection, const Clock& clock, const std::string& sql,
                          CopiedRowVisitor visit) {
  std::vector<Cell> cells;
  return ReadCopyLines(connection, clock, sql, [&](CopyData& line) {
    SplitCopyLine({line.bytes.get(), line.size_bytes}, cells);
    return visit(cells.front().text, std::span(cells).subspan(1));
  });
}

size_t MatchIndex(absl::string_view number) {
  size_t from_one = 0;
  CHECK(absl::SimpleAtoi(number, &from_one) && from_one > 0);
  return from_one - 1;
}

}  // namespace walpost
