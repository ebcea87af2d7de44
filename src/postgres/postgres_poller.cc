#include "walpost/postgres/postgres_poller.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/postgres/pending_rows.h"
#include "walpost/postgres/slot_reservation.h"

namespace walpost {
namespace {

// The server ends the session of a relay that is frozen or cut off, and a standby takes over. A
// live relay is heard from every few seconds. The last setting is for a server that is not idle,
// but stuck in sending a batch.
constexpr char kLease[] =
    "SET idle_session_timeout = '30s'; SET idle_in_transaction_session_timeout = '30s'; "
    "SET tcp_user_timeout = '30s'";

// A survey holds a share lock on each of its tables while it waits for the next, so it gives way
// long before a migration that locks them in another order could be ended for a deadlock.
constexpr char kBriefLockWait[] = "SET LOCAL lock_timeout = '20ms'; ";
constexpr size_t kTablesPerSurvey = 50;

// "walp" in ASCII. The other half of the key is the table.
constexpr char kPollLockClass[] = "2002873456";

constexpr char kPollLockHolderQuery[] = R"sql(
  SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()
  WHERE locktype = 'advisory' AND classid = $1 AND objid = $2 AND objsubid = 2 AND granted)sql";

// A partial index on pending rows, or one that starts with the column.
constexpr char kPendingIndexQuery[] = R"sql(
  SELECT FROM pg_index WHERE indrelid = $1 AND indisvalid AND
    (pg_get_expr(indpred, indrelid) = '(published_at IS NULL)' OR
     indpred IS NULL AND pg_get_indexdef(indexrelid, 1, false) = 'published_at'))sql";

}  // namespace

absl::Status PostgresPoller::Connect() {
  ASSIGN_OR_RETURN(connection_, Connection::OpenPrimary(settings_.database, clock_));
  ASSIGN_OR_RETURN(system_id_, ReadSystemId(sql()));
  return sql().Query(kLease).status();
}

absl::StatusOr<std::vector<TableIdentity>> PostgresPoller::FindTables(
    const std::vector<TableIdentity>& known) {
  ASSIGN_OR_RETURN(inventory_, ReadInventory(sql(), settings_));
  return FollowTables(inventory_.value(), settings_.capture, system_id_, known);
}

absl::StatusOr<OutboxSql> PostgresPoller::Describe(const TableIdentity& table) {
  ASSIGN_OR_RETURN(OutboxSql described,
                   OutboxSql::Read(sql(), settings_, inventory_.value(), table));
  RETURN_IF_ERROR(CheckTimeColumn(settings_, described.outbox));
  return described;
}

absl::StatusOr<std::unique_ptr<PendingRows>> PostgresPoller::Open(const TableIdentity& table) {
  ASSIGN_OR_RETURN(OutboxSql described, Describe(table));
  auto rows = std::make_unique<PostgresPendingRows>(sql(), std::move(described));
  const absl::Status fault = rows->Check();
  // Rights on a parent do not reach a table that has left it. Such a table is often dropped soon
  // after, so this waits instead of giving up.
  if (table.detached && Classify(fault) == Fault::kFatal) {
    return Outage(
        table.current_name.QualifiedName(), " was detached from ", table.name.QualifiedName(),
        " and may hold pending rows. Drop it if it holds none. Otherwise: ", fault.message());
  }
  RETURN_IF_ERROR(fault);
  return rows;
}

// If a statement fails, the calls of its tables meet the cause, and know what to make of it.
std::vector<bool> PostgresPoller::Survey(std::span<PendingRows* const> tables, bool or_changed) {
  std::vector<bool> due(tables.size(), true);
  for (size_t first = 0; first + 1 < tables.size(); first += kTablesPerSurvey) {
    const auto some = tables.subspan(first, std::min(kTablesPerSurvey, tables.size() - first));
    const auto condition = [&](std::string* out, const PendingRows* rows) {
      absl::StrAppend(out, static_cast<const PostgresPendingRows*>(rows)->SurveySql(or_changed));
    };
    const absl::StatusOr<Rows> rows =
        sql().Execute(absl::StrCat(kBriefLockWait, "SELECT array_to_string(ARRAY[",
                                   absl::StrJoin(some, ", ", condition), "], '') AS due"));
    if (!rows.ok()) break;
    const std::string letters = rows->Text(0, "due");
    for (size_t i = 0; i < some.size(); ++i) due[first + i] = letters.at(i) == 't';
  }
  return due;
}

absl::StatusOr<std::optional<std::string>> PostgresPoller::TryToLead(
    const std::vector<TableIdentity>& tables) {
  const std::string& slot_name = settings_.database.slot_name;
  // A poller must not set back the position of a relay that has moved on to the slot.
  ASSIGN_OR_RETURN(
      const Rows slot,
      sql().Query(absl::StrCat(ReserveSlotSql(slot_name),
                               "SELECT active FROM pg_replication_slots WHERE slot_name = ",
                               QuoteLiteral(slot_name), " AND database = current_database()")));
  if (!slot.empty() && slot.Boolean(0, "active"))
    return absl::StrCat("another relay streams from the slot ", slot_name);
  for (const TableIdentity& table : tables) {
    ASSIGN_OR_RETURN(const Rows lock,
                     sql().Query("SELECT pg_try_advisory_lock($1, $2::oid::int4) AS taken",
                                 {kPollLockClass, absl::StrCat(table.oid)}));
    if (lock.Boolean(0, "taken")) continue;
    RETURN_IF_ERROR(sql().Query("SELECT pg_advisory_unlock_all()").status());
    return "another relay polls the outbox";
  }
  if (!slot.empty()) {
    LogWarning("the replication slot ", slot_name, " keeps WAL that polling never reads. Unless ",
               "you are about to use it, run: SELECT pg_drop_replication_slot(",
               QuoteLiteral(slot_name), ");");
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<PolledTableState>> PostgresPoller::Inspect(
    const std::vector<TableIdentity>& known) {
  if (!connection_) RETURN_IF_ERROR(Connect());
  ASSIGN_OR_RETURN(const std::vector<TableIdentity> tables, FindTables(known));
  RETURN_IF_ERROR(CheckTableCount(tables.size()));
  std::vector<PolledTableState> states;
  for (const TableIdentity& table : tables) {
    ASSIGN_OR_RETURN(const OutboxSql described, Describe(table));
    PostgresPendingRows rows(sql(), described);
    PolledTableState& state = states.emplace_back();
    state.name = table.current_name.QualifiedName();
    state.fault = rows.Check();
    if (!state.fault.ok()) continue;
    ASSIGN_OR_RETURN(state.backlog, rows.Count());
    const std::string oid = absl::StrCat(table.oid);
    ASSIGN_OR_RETURN(const Rows holder, sql().Query(kPollLockHolderQuery, {kPollLockClass, oid}));
    if (!holder.empty()) state.poller_pid = static_cast<int>(holder.Integer(0, "pid"));
    const RowOrder& order = described.order;
    const std::string& first =
        order.sequence_column.empty() ? order.time_column : order.sequence_column;
    state.has_order = !first.empty();
    ASSIGN_OR_RETURN(const Rows index, sql().Query(kPendingIndexQuery, {oid}));
    if (!index.empty()) continue;
    state.index_sql =
        absl::StrCat("CREATE INDEX ", described.catalog.partitioned ? "" : "CONCURRENTLY ", "ON ",
                     SqlName(described.catalog), " (", first.empty() ? kPublishedAtColumn : first,
                     ") WHERE published_at IS NULL;");
  }
  return states;
}

}  // namespace walpost
