#include "walpost/outbox/pending_rows.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/postgres/copy_reader.h"

namespace walpost {
namespace {

// A batch is also what a crash may repeat. It grows until it meets one of the limits.
constexpr size_t kFirstBatchRows = 128;
constexpr size_t kMostBatchRows = 4096;
constexpr size_t kBatchBytes = 4 << 20;
// Marking may have to wait for a lock on the table, and giving up would repeat the batch.
constexpr absl::Duration kMarkTimeout = absl::Minutes(10);
constexpr int32_t kVarcharHeaderBytes = 4;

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

std::string PublishedStatus(const OutboxTable& table) {
  return ChooseStatus(table, {"PUBLISHED", "SENT", "PROCESSED", "DELIVERED", "COMPLETED", "DONE"});
}

std::string FailedStatus(const OutboxTable& table) {
  return ChooseStatus(table, {"FAILED", "DEAD", "ERROR"});
}

// A table or a column that is gone calls for a new look at the catalog.
absl::Status UnlessTableChanged(const absl::Status& status, const OutboxTable& table) {
  const std::string state = SqlStateOf(status);
  if (state != "42P01" && state != "42703") return status;
  return RestartSession(absl::StrCat("the table ", table.name(), " has changed"));
}

}  // namespace

absl::Status PendingRows::Check(Connection& connection, const OutboxTable& table) {
  const std::string name = table.catalog.SqlName();
  if (!table.order.has_published_at) {
    return absl::FailedPreconditionError(
        absl::StrCat("polling needs a timestamp column published_at, and ", table.name(),
                     " has none. Leave the table out of table.include.list, or run: ALTER TABLE ",
                     name, " ADD COLUMN published_at timestamptz;"));
  }
  std::vector<std::string> written = {kPublishedAtColumn};
  if (!PublishedStatus(table).empty()) written.emplace_back("status");
  if (table.order.has_attempts) written.emplace_back("publish_attempts");
  if (table.order.has_last_error) written.emplace_back("last_error");
  ASSIGN_OR_RETURN(
      const Rows rights,
      connection.Query("SELECT current_user AS role, bool_and(has_column_privilege($1::oid, c, "
                       "'UPDATE')) AS may_mark FROM unnest($2::text[]) c",
                       {absl::StrCat(table.catalog.oid), ArrayLiteral(written)}));
  if (table.catalog.readable && rights.Boolean(0, "may_mark")) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("this role cannot poll ", table.name(), ". Its owner must run: GRANT SELECT, ",
                   "UPDATE (", absl::StrJoin(written, ", "), ") ON ", name, " TO ",
                   QuoteIdentifier(rights.Text(0, "role")), ";"));
}

absl::StatusOr<ConnectorStatus::Backlog> PendingRows::Count(Connection& connection,
                                                            const OutboxTable& table) {
  const std::string& time = table.order.time_column;
  const absl::StatusOr<Rows> rows = connection.Execute(absl::StrCat(
      "SELECT count(*) AS pending, ",
      time.empty() ? "0"
                   : absl::StrCat("(extract(epoch FROM min(", time, ") FILTER (WHERE isfinite(",
                                  time, "))) * 1000000)::int8"),
      " AS oldest_us FROM ", table.Sql(), " WHERE published_at IS NULL"));
  RETURN_IF_ERROR(UnlessTableChanged(rows.status(), table));
  return ConnectorStatus::Backlog{rows->Integer(0, "pending"), rows->Integer(0, "oldest_us")};
}

std::string PendingRows::PublishedSql(const OutboxTable& table) {
  const std::string failed = FailedStatus(table);
  return absl::StrCat(
      "r.published_at IS NOT NULL",
      failed.empty() ? "" : absl::StrCat(" AND r.status IS DISTINCT FROM ", QuoteLiteral(failed)));
}

PendingRows::PendingRows(Connection& connection, const OutboxTable& table, const Clock& clock)
    : connection_(connection),
      table_(table),
      clock_(clock),
      published_status_(PublishedStatus(table)),
      failed_status_(FailedStatus(table)),
      batch_rows_(kFirstBatchRows) {}

// The list is sorted once and kept by the server, which holds no snapshot for it. Sorting for each
// batch would take quadratic time without an index, or where many rows have one time.
absl::StatusOr<std::vector<RowRef>> PendingRows::List(bool first) {
  const std::string declare =
      first ? absl::StrCat("CLOSE ALL; DECLARE pending NO SCROLL CURSOR WITH HOLD FOR SELECT ",
                           table_.RefSql(), " AS walpost_ref FROM ", table_.Sql(),
                           table_.order.PendingRowsClause(), "; ")
            : "";
  const absl::StatusOr<Rows> rows =
      connection_.Execute(absl::StrCat(declare, "FETCH ", batch_rows_, " FROM pending"));
  RETURN_IF_ERROR(UnlessTableChanged(rows.status(), table_));
  std::vector<RowRef> listed(rows->size());
  for (int i = 0; i < rows->size(); ++i)
    listed[i] = RowRef::Parse(rows->Text(i, "walpost_ref"), table_.index);
  return listed;
}

absl::StatusOr<PendingRows::Batch> PendingRows::Claim(bool first) {
  ASSIGN_OR_RETURN(const std::vector<RowRef> listed, List(first));
  Batch batch = {.is_last = listed.size() < batch_rows_};
  if (listed.empty()) return batch;
  const absl::StatusOr<Rows> claim = connection_.Execute(
      absl::StrCat("BEGIN ISOLATION LEVEL READ COMMITTED; ", kByAddressOnly,
                   "SELECT string_agg(n::text, ',') AS numbers, ", table_.FingerprintSql(),
                   " AS print FROM (SELECT w.n FROM ", table_.Sql(), ", ", table_.Match(listed),
                   " FOR UPDATE OF r SKIP LOCKED) claimed"));
  RETURN_IF_ERROR(UnlessTableChanged(claim.status(), table_));
  holds_locks_ = true;
  if (claim->Text(0, "print") != table_.fingerprint)
    return RestartSession(absl::StrCat("the table ", table_.name(), " has changed"));
  std::vector<bool> claimed(listed.size());
  const std::string numbers = claim->Text(0, "numbers");
  for (const absl::string_view number : absl::StrSplit(numbers, ',', absl::SkipEmpty()))
    claimed[MatchIndex(number)] = true;
  RETURN_IF_ERROR(Read(listed, claimed, batch));
  return batch;
}

absl::Status PendingRows::Read(std::span<const RowRef> listed, const std::vector<bool>& claimed,
                               Batch& batch) {
  size_t size_bytes = 0;
  batch.rows.reserve(listed.size());
  const auto keep = [&](CopyData& line) {
    if (batch.list_is_stale) return absl::OkStatus();
    Row row = {.line = std::move(line)};
    row.cells.reserve(table_.table.columns.size() + 1);
    SplitCopyLine({row.line.bytes.get(), row.line.size_bytes}, row.cells);
    const size_t index = MatchIndex(row.cells.front().text);
    // A listed row that is gone may have been updated, and then the later ones must wait for it.
    batch.list_is_stale = index != batch.rows.size() || size_bytes > 2 * kBatchBytes;
    if (batch.list_is_stale) return absl::OkStatus();
    size_bytes += row.line.size_bytes;
    row.cells.erase(row.cells.begin());
    row.ref = listed[index];
    row.claimed = claimed[index];
    batch.rows.push_back(std::move(row));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      ReadCopyLines(connection_, clock_, table_.CopySql(listed, table_.ColumnsSql()), keep));
  batch.list_is_stale = batch.rows.size() < listed.size();
  if (size_bytes > 0) {
    batch_rows_ =
        std::clamp<size_t>(batch.rows.size() * kBatchBytes / size_bytes, 1,
                           std::min(4 * batch.rows.size() + kFirstBatchRows, kMostBatchRows));
  }
  return absl::OkStatus();
}

absl::Status PendingRows::Release() {
  return std::exchange(holds_locks_, false) ? connection_.Query("COMMIT", {}, kMarkTimeout).status()
                                            : absl::OkStatus();
}

std::vector<std::string> PendingRows::AttemptAssignments(absl::string_view cause) const {
  std::vector<std::string> assignments;
  if (table_.order.has_attempts)
    assignments.emplace_back("publish_attempts = coalesce(r.publish_attempts, 0) + 1");
  const std::optional<size_t> index = table_.FindColumn("last_error");
  if (!table_.order.has_last_error || !index) return assignments;
  const Column& column = table_.table.columns[*index];
  std::string text = cause.empty() && column.nullable ? "NULL" : QuoteLiteral(ValidUtf8(cause));
  if (column.type_modifier > kVarcharHeaderBytes)
    text = absl::StrCat("left(", text, ", ", column.type_modifier - kVarcharHeaderBytes, ")");
  assignments.push_back("last_error = " + text);
  return assignments;
}

absl::Status PendingRows::Mark(std::span<const RowRef> rows, const std::string& status,
                               absl::string_view cause) {
  if (rows.empty()) return absl::OkStatus();
  std::vector<std::string> assignments = AttemptAssignments(cause);
  assignments.emplace_back("published_at = statement_timestamp()");
  if (!status.empty()) assignments.push_back("status = " + QuoteLiteral(status));
  const absl::StatusOr<Rows> marked = connection_.Query(
      absl::StrCat(kByAddressOnly, "WITH marked AS (UPDATE ", table_.Sql(), " SET ",
                   absl::StrJoin(assignments, ", "), " FROM ", table_.Match(rows),
                   " RETURNING r.published_at) SELECT count(published_at) AS marked FROM marked"),
      {}, kMarkTimeout);
  const std::string context = absl::StrCat("cannot mark the sent rows of ", table_.name());
  if (!marked.ok()) return Annotate(marked.status(), context);
  // Going on would send the same rows without end.
  if (holds_locks_ && marked->Integer(0, "marked") != std::ssize(rows))
    return absl::FailedPreconditionError(context + ": a trigger keeps published_at NULL");
  return absl::OkStatus();
}

absl::Status PendingRows::MarkPublished(std::span<const RowRef> rows) {
  return Mark(rows, published_status_, "");
}

absl::Status PendingRows::MarkDeadLettered(const RowRef& row, absl::string_view cause) {
  return Mark({&row, 1}, failed_status_, cause);
}

absl::Status PendingRows::NoteFailure(RowRef& row, absl::string_view cause) {
  const std::vector<std::string> assignments = AttemptAssignments(cause);
  if (assignments.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Rows noted,
                   connection_.Query(absl::StrCat(kByAddressOnly, "UPDATE ", table_.Sql(), " SET ",
                                                  absl::StrJoin(assignments, ", "), " FROM ",
                                                  table_.Match({&row, 1}), " RETURNING ",
                                                  table_.RefSql(), " AS ref"),
                                     {}, kMarkTimeout));
  if (!noted.empty()) row = RowRef::Parse(noted.Text(0, "ref"), table_.index);
  return absl::OkStatus();
}

absl::StatusOr<bool> PendingRows::IsUnchanged(const RowRef& row) {
  const absl::StatusOr<Rows> found = connection_.Execute(
      absl::StrCat(kByAddressOnly, "SELECT ", table_.FingerprintSql(), " AS print FROM ",
                   table_.Sql(), ", ", table_.Match({&row, 1})));
  RETURN_IF_ERROR(UnlessTableChanged(found.status(), table_));
  return found->Text(0, "print") == table_.fingerprint;
}

}  // namespace walpost
