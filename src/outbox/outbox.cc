#include "walpost/outbox/outbox.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "walpost/base/status.h"

namespace walpost {

absl::StatusOr<std::string> TimeRange::Sql(const OutboxTable& table) const {
  const std::string& column = table.order.time_column;
  if ((since_us || until_us) && column.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(table.name(), " has no timestamp column created_at; set walpost.time.column ",
                     "to the column that says when a row was written"));
  }
  std::string sql = "true";
  if (since_us) absl::StrAppend(&sql, " AND r.", column, " >= ", TimeLiteral(*since_us));
  if (until_us) absl::StrAppend(&sql, " AND r.", column, " < ", TimeLiteral(*until_us));
  return sql;
}

absl::StatusOr<Outbox> Outbox::Open(const Parts& parts, PostgresSource& source, KafkaSink& sink) {
  ASSIGN_OR_RETURN(Connection sql, Connection::OpenPrimary(parts.settings.database, parts.clock));
  ASSIGN_OR_RETURN(std::vector<OutboxTable> tables,
                   OutboxTable::ReadAll(sql, parts.settings, parts.pipeline));
  return Outbox{parts, source, sink, std::move(sql), std::move(tables)};
}

absl::StatusOr<std::vector<const OutboxTable*>> Outbox::EventTables() const {
  std::vector<const OutboxTable*> found;
  for (const OutboxTable& table : tables) {
    if (!table.events) continue;
    if (parts.settings.outbox.polling && !table.order.has_published_at) {
      return absl::FailedPreconditionError(absl::StrCat(
          "walpost.source is polling, but ", table.name(), " has no column published_at"));
    }
    RETURN_IF_ERROR(Annotate(parts.pipeline.CheckTable(table.table), table.name()));
    found.push_back(&table);
  }
  if (!found.empty()) return found;
  return absl::InvalidArgumentError(
      "this command works on outbox tables, and the connector captures no table that has the "
      "columns of an EventRouter in `transforms`");
}

absl::StatusOr<std::optional<int64_t>> Outbox::ReadTime(absl::string_view flag,
                                                        absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) return std::nullopt;
  const bool is_date = text.size() >= 10 && text[4] == '-' && text[7] == '-';
  const absl::Status invalid = absl::InvalidArgumentError(absl::StrCat(
      flag, ": '", text, "' is neither an age, such as 90s, 15m, 12h or 7d, nor a time ",
      "since 1970, such as 2025-06-30 or 2025-06-30T14:00:00Z"));
  // PostgreSQL would take a bare number for seconds, which nobody means.
  if (!is_date && !absl::ascii_isalpha(text.back())) return invalid;
  const absl::StatusOr<Rows> read = sql.Query(
      absl::StrCat("SELECT (extract(epoch FROM ",
                   is_date ? "$1::timestamptz" : "now() - greatest($1::interval, -$1::interval)",
                   ") * 1000000)::int8 AS time_us"),
      {std::string(text)});
  if (!read.ok() && absl::IsUnavailable(read.status())) return read.status();
  if (!read.ok() || (is_date && read->Integer(0, "time_us") < 0)) return invalid;
  return std::max<int64_t>(read->Integer(0, "time_us"), 0);
}

absl::Status Outbox::InBatches(SpillSorter<RowRef>& rows, size_t batch_rows,
                               BatchVisitor visit) const {
  std::vector<RowRef> batch;
  while (rows.front() != nullptr) {
    if (parts.clock.stop_requested()) return absl::CancelledError("stop requested");
    const uint16_t table = rows.front()->table;
    batch.clear();
    while (batch.size() < batch_rows && rows.front() != nullptr && rows.front()->table == table) {
      batch.push_back(*rows.front());
      RETURN_IF_ERROR(rows.Pop());
    }
    RETURN_IF_ERROR(visit(tables[table], batch));
  }
  return absl::OkStatus();
}

absl::Status Outbox::Fetch(const OutboxTable& table, std::span<const RowRef> rows,
                           RowVisitor visit) {
  return ReadCopyRows(sql, parts.clock, table.CopySql(rows, table.ColumnsSql()),
                      [&](absl::string_view number, std::span<const Cell> cells) {
                        return visit(table, rows[MatchIndex(number)], {.after = cells});
                      });
}

std::string FormatUtc(int64_t time_us) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%SZ", absl::FromUnixMicros(time_us),
                          absl::UTCTimeZone());
}

}  // namespace walpost
