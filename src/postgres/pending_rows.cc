#include "walpost/postgres/pending_rows.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// A batch is also what a crash may repeat. It grows until it meets one of the limits.
constexpr size_t kFirstBatchRows = 128;
constexpr size_t kMostBatchRows = 4096;
constexpr size_t kBatchBytes = 4 << 20;
// Marking may have to wait for a lock on the table, and giving up would repeat the batch.
constexpr absl::Duration kMarkTimeout = absl::Minutes(10);
constexpr int32_t kVarcharHeaderBytes = 4;

// A cause may quote any character, and one that the database's encoding lacks would fail the
// UPDATE.
std::string StorableText(absl::string_view text, absl::string_view encoding) {
  std::string storable = ValidUtf8(text);
  if (encoding != "UTF8") std::ranges::replace_if(storable, std::not_fn(absl::ascii_isascii), '?');
  return storable;
}

}  // namespace

PostgresPendingRows::PostgresPendingRows(Connection& connection, OutboxSql sql)
    : connection_(connection), sql_(std::move(sql)), batch_rows_(kFirstBatchRows) {}

absl::Status PostgresPendingRows::Check() {
  const CatalogTable& table = sql_.catalog;
  if (!sql_.order.has_published_at) {
    return absl::FailedPreconditionError(absl::StrCat(
        "polling needs a timestamp column published_at, and ", table.QualifiedName(),
        " has none. Leave ", sql_.outbox.name(), " out of table.include.list, or run: ALTER TABLE ",
        SqlName(table), " ADD COLUMN published_at timestamptz;"));
  }
  std::vector<std::string> written = {kPublishedAtColumn};
  if (!sql_.PublishedStatus().empty()) written.emplace_back("status");
  if (sql_.order.has_attempts) written.emplace_back("publish_attempts");
  if (sql_.order.has_last_error) written.emplace_back("last_error");
  ASSIGN_OR_RETURN(
      const Rows rights,
      connection_.Query("SELECT current_user AS role, bool_and(has_column_privilege($1::oid, c, "
                        "'UPDATE')) AS may_mark FROM unnest($2::text[]) c",
                        {absl::StrCat(table.oid), ArrayLiteral(written)}));
  if (rights.IsNull(0, "may_mark")) return Outage(table.QualifiedName(), " has just been dropped");
  if (table.readable && rights.Boolean(0, "may_mark")) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("this role cannot poll ", table.QualifiedName(),
                   ". Its owner must run: GRANT SELECT, ", "UPDATE (", absl::StrJoin(written, ", "),
                   ") ON ", SqlName(table), " TO ", QuoteIdentifier(rights.Text(0, "role")), ";"));
}

// With EXISTS and old statistics, the planner would expect a scan to meet a pending row soon, and
// leave the index unused.
std::string PostgresPendingRows::SurveySql(bool or_changed) const {
  const RowOrder& order = sql_.order;
  const std::string& first =
      order.sequence_column.empty() ? order.time_column : order.sequence_column;
  std::string sql = absl::StrCat("(SELECT 1 FROM ", sql_.From(), " WHERE published_at IS NULL",
                                 first.empty() ? "" : " ORDER BY ", first, " LIMIT 1) IS NOT NULL");
  if (or_changed) {
    absl::StrAppend(&sql, " OR ", sql_.Fingerprint(), " IS DISTINCT FROM ",
                    QuoteLiteral(sql_.fingerprint));
  }
  return sql;
}

absl::Status PostgresPendingRows::TableChanged() const {
  return RestartSession("the table ", sql_.catalog.QualifiedName(), " has changed");
}

// Statements name the table and its columns as they were. After DDL they can fail in many ways, as
// when a view has taken the name, and all of those call for a new look at the catalog.
absl::StatusOr<Rows> PostgresPendingRows::UnlessTableChanged(absl::StatusOr<Rows> result) {
  if (Classify(result.status()) != Fault::kFatal) return result;
  // The name may have gone and come back by now.
  const std::string state = SqlStateOf(result.status());
  if (state == "42P01" || state == "42703")
    return Annotate(Reclassify(result.status(), Fault::kRestart), TableChanged().message());
  ASSIGN_OR_RETURN(const Rows now, connection_.Query(absl::StrCat(
                                       "ROLLBACK; SELECT ", sql_.Fingerprint(), " AS print")));
  if (now.Text(0, "print") != sql_.fingerprint) return TableChanged();
  return result;
}

absl::StatusOr<PendingCount> PostgresPendingRows::Count() {
  const std::string& time = sql_.order.time_column;
  ASSIGN_OR_RETURN(
      const Rows rows,
      UnlessTableChanged(connection_.Execute(absl::StrCat(
          "SELECT count(*) AS pending, ",
          time.empty() ? "0"
                       : absl::StrCat("(extract(epoch FROM min(", time, ") FILTER (WHERE isfinite(",
                                      time, "))) * 1000000)::int8"),
          " AS oldest_us, ", sql_.Fingerprint(), " AS print FROM ", sql_.From(),
          " WHERE published_at IS NULL"))));
  // An empty table that has taken the name would fail no other statement.
  if (rows.Text(0, "print") != sql_.fingerprint) return TableChanged();
  return PendingCount{rows.Integer(0, "pending"), rows.Integer(0, "oldest_us")};
}

// The list is sorted once and kept by the server, which holds no snapshot for it. Sorting for each
// batch would take quadratic time without an index, or where many rows have one time.
absl::StatusOr<std::vector<RowRef>> PostgresPendingRows::List(bool first) {
  const std::string declare =
      first ? absl::StrCat("CLOSE ALL; DECLARE pending NO SCROLL CURSOR WITH HOLD FOR SELECT ",
                           sql_.Ref(), " AS walpost_ref FROM ", sql_.From(),
                           sql_.order.PendingRowsClause(), "; ")
            : "";
  ASSIGN_OR_RETURN(const Rows rows, UnlessTableChanged(connection_.Execute(absl::StrCat(
                                        declare, "FETCH ", batch_rows_, " FROM pending"))));
  std::vector<RowRef> listed(rows.size());
  for (int i = 0; i < rows.size(); ++i)
    listed[i] = ParseRowRef(rows.Text(i, "walpost_ref"), sql_.outbox.index);
  return listed;
}

absl::StatusOr<PendingRows::Batch> PostgresPendingRows::Claim(bool first) {
  lines_.clear();
  ASSIGN_OR_RETURN(const std::vector<RowRef> listed, List(first));
  Batch batch = {.ends_list = listed.size() < batch_rows_};
  if (listed.empty()) return batch;
  ASSIGN_OR_RETURN(const Rows claim,
                   UnlessTableChanged(connection_.Execute(absl::StrCat(
                       "BEGIN ISOLATION LEVEL READ COMMITTED; ", kByAddressOnly,
                       "SELECT string_agg(n::text, ',') AS numbers, ", sql_.Fingerprint(),
                       " AS print FROM (SELECT w.n FROM ", sql_.From(), ", ", sql_.Match(listed),
                       " FOR UPDATE OF r SKIP LOCKED) claimed"))));
  holds_locks_ = true;
  if (claim.Text(0, "print") != sql_.fingerprint) return TableChanged();
  std::vector<bool> claimed(listed.size());
  const std::string numbers = claim.Text(0, "numbers");
  for (const absl::string_view number : absl::StrSplit(numbers, ',', absl::SkipEmpty()))
    claimed[MatchIndex(number)] = true;
  RETURN_IF_ERROR(Read(listed, claimed, batch));
  return batch;
}

absl::Status PostgresPendingRows::Read(std::span<const RowRef> listed,
                                       const std::vector<bool>& claimed, Batch& batch) {
  size_t size_bytes = 0;
  batch.rows.reserve(listed.size());
  CopyReader reader(connection_);
  RETURN_IF_ERROR(reader.Start(sql_.CopyMatching(listed)));
  for (bool wanted = true;;) {
    CopyRow line;
    line.cells.reserve(sql_.outbox.table.columns.size() + 1);
    ASSIGN_OR_RETURN(const bool found, reader.Next(line));
    if (!found) break;
    const size_t index = MatchIndex(line.cells.front().text);
    // A listed row that is not found may have been updated or moved. It is then still pending, and
    // the later ones must wait for it.
    wanted = wanted && index == batch.rows.size() && size_bytes <= 2 * kBatchBytes;
    if (!wanted) continue;
    size_bytes += line.data.size_bytes;
    batch.rows.push_back({listed[index], claimed[index], std::span(line.cells).subspan(1)});
    lines_.push_back(std::move(line));
  }
  batch.ends_list |= batch.rows.size() < listed.size();
  if (size_bytes > 0) {
    batch_rows_ =
        std::clamp<size_t>(batch.rows.size() * kBatchBytes / size_bytes, 1,
                           std::min(4 * batch.rows.size() + kFirstBatchRows, kMostBatchRows));
  }
  return absl::OkStatus();
}

absl::Status PostgresPendingRows::Release() {
  if (!std::exchange(holds_locks_, false)) return absl::OkStatus();
  return connection_.Query("COMMIT", {}, kMarkTimeout).status();
}

std::vector<std::string> PostgresPendingRows::AttemptAssignments(absl::string_view cause) const {
  std::vector<std::string> assignments;
  if (sql_.order.has_attempts)
    assignments.emplace_back("publish_attempts = coalesce(r.publish_attempts, 0) + 1");
  const std::optional<size_t> index = sql_.outbox.FindColumn("last_error");
  if (!sql_.order.has_last_error || !index) return assignments;
  const Column& column = sql_.outbox.table.columns[*index];
  std::string text = cause.empty() && column.nullable
                         ? "NULL"
                         : QuoteLiteral(StorableText(cause, connection_.server_encoding()));
  if (column.type_modifier > kVarcharHeaderBytes)
    text = absl::StrCat("left(", text, ", ", column.type_modifier - kVarcharHeaderBytes, ")");
  assignments.push_back("last_error = " + text);
  return assignments;
}

absl::Status PostgresPendingRows::Mark(std::span<const RowRef> rows, const std::string& status,
                                       absl::string_view cause) {
  if (rows.empty()) return absl::OkStatus();
  std::vector<std::string> assignments = AttemptAssignments(cause);
  assignments.emplace_back("published_at = statement_timestamp()");
  if (!status.empty()) assignments.push_back("status = " + QuoteLiteral(status));
  ASSIGN_OR_RETURN(
      const Rows marked,
      UnlessTableChanged(connection_.Query(
          absl::StrCat(
              kByAddressOnly, "WITH marked AS (UPDATE ", sql_.From(), " SET ",
              absl::StrJoin(assignments, ", "), " FROM ", sql_.Match(rows),
              " RETURNING r.published_at) SELECT count(published_at) AS marked FROM marked"),
          {}, kMarkTimeout)));
  // Going on would send the same rows without end.
  if (holds_locks_ && marked.Integer(0, "marked") != std::ssize(rows))
    return absl::FailedPreconditionError("a trigger keeps published_at NULL");
  return absl::OkStatus();
}

absl::Status PostgresPendingRows::MarkPublished(std::span<const RowRef> rows) {
  return Mark(rows, sql_.PublishedStatus(), "");
}

absl::Status PostgresPendingRows::MarkDeadLettered(const RowRef& row, absl::string_view cause) {
  return Mark({&row, 1}, sql_.FailedStatus(), cause);
}

absl::Status PostgresPendingRows::NoteFailure(RowRef& row, absl::string_view cause) {
  const std::vector<std::string> assignments = AttemptAssignments(cause);
  if (assignments.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Rows noted,
                   UnlessTableChanged(connection_.Query(
                       absl::StrCat(kByAddressOnly, "UPDATE ", sql_.From(), " SET ",
                                    absl::StrJoin(assignments, ", "), " FROM ",
                                    sql_.Match({&row, 1}), " RETURNING ", sql_.Ref(), " AS ref"),
                       {}, kMarkTimeout)));
  if (!noted.empty()) row = ParseRowRef(noted.Text(0, "ref"), sql_.outbox.index);
  return absl::OkStatus();
}

absl::StatusOr<bool> PostgresPendingRows::IsUnchanged(const RowRef& row) {
  ASSIGN_OR_RETURN(const Rows found,
                   UnlessTableChanged(connection_.Execute(
                       absl::StrCat(kByAddressOnly, "SELECT ", sql_.Fingerprint(),
                                    " AS print FROM ", sql_.From(), ", ", sql_.Match({&row, 1})))));
  return !found.empty() && found.Text(0, "print") == sql_.fingerprint;
}

}  // namespace walpost
