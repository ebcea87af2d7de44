#include "walpost/outbox/poll_lock.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// "walp" in ASCII. The other half of the key is the table.
constexpr char kPollLockClass[] = "2002873456";

}  // namespace

absl::StatusOr<bool> TryPollLocks(Connection& connection, const std::vector<OutboxTable>& tables) {
  for (const OutboxTable& table : tables) {
    ASSIGN_OR_RETURN(const Rows lock,
                     connection.Query("SELECT pg_try_advisory_lock($1, $2::oid::int4) AS taken",
                                      {kPollLockClass, absl::StrCat(table.catalog.oid)}));
    if (lock.Boolean(0, "taken")) continue;
    RETURN_IF_ERROR(connection.Query("SELECT pg_advisory_unlock_all()").status());
    return false;
  }
  return true;
}

absl::StatusOr<int> FindPollLockHolder(Connection& connection, const OutboxTable& table) {
  ASSIGN_OR_RETURN(const Rows holder,
                   connection.Query(R"sql(
    SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()
    WHERE locktype = 'advisory' AND classid = $1 AND objid = $2 AND objsubid = 2 AND granted)sql",
                                    {kPollLockClass, absl::StrCat(table.catalog.oid)}));
  return static_cast<int>(holder.Integer(0, "pid"));
}

}  // namespace walpost
