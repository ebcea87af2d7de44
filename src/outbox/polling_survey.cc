#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/outbox/pending_rows.h"
#include "walpost/outbox/poll_lock.h"
#include "walpost/outbox/poller.h"

namespace walpost {
namespace {

// A partial index on pending rows, or one that starts with the column.
constexpr char kPendingIndexQuery[] = R"sql(
  SELECT FROM pg_index WHERE indrelid = $1 AND indisvalid AND
    (pg_get_expr(indpred, indrelid) = '(published_at IS NULL)' OR
     indpred IS NULL AND pg_get_indexdef(indexrelid, 1, false) = 'published_at'))sql";

}  // namespace

absl::StatusOr<std::vector<PolledTableState>> SurveyPolling(const Parts& parts) {
  ASSIGN_OR_RETURN(Connection sql, Connection::OpenPrimary(parts.settings.database, parts.clock));
  ASSIGN_OR_RETURN(const std::vector<OutboxTable> tables,
                   OutboxTable::ReadAll(sql, parts.settings, parts.pipeline));
  std::vector<PolledTableState> states;
  for (const OutboxTable& table : tables) {
    PolledTableState& state = states.emplace_back();
    state.name = table.name();
    state.fault = PendingRows::Check(sql, table);
    if (!state.fault.ok()) continue;
    ASSIGN_OR_RETURN(state.backlog, PendingRows::Count(sql, table));
    ASSIGN_OR_RETURN(state.poller_pid, FindPollLockHolder(sql, table));
    const RowOrder& order = table.order;
    const std::string& first =
        order.sequence_column.empty() ? order.time_column : order.sequence_column;
    state.has_order = !first.empty();
    ASSIGN_OR_RETURN(const Rows index,
                     sql.Query(kPendingIndexQuery, {absl::StrCat(table.catalog.oid)}));
    if (!index.empty()) continue;
    state.index_sql =
        absl::StrCat("CREATE INDEX ", table.catalog.partitioned ? "" : "CONCURRENTLY ", "ON ",
                     table.catalog.SqlName(), " (", first.empty() ? kPublishedAtColumn : first,
                     ") WHERE published_at IS NULL;");
  }
  return states;
}

}  // namespace walpost
