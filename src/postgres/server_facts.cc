#include "walpost/postgres/server_facts.h"

#include "walpost/base/status.h"

namespace walpost {
namespace {

// Managed services have a role such as rds_superuser in place of superusers.
constexpr char kServerFactsQuery[] = R"sql(
  SELECT current_setting('server_version') AS version, current_user AS role,
         current_setting('wal_level') AS wal_level,
         current_setting('synchronous_standby_names') AS synchronous,
         current_setting('max_replication_slots') AS max_slots,
         (SELECT count(*) FROM pg_replication_slots) AS slots,
         has_database_privilege(current_database(), 'CREATE') AS may_create,
         current_setting('is_superuser')::bool OR EXISTS (
           SELECT FROM pg_roles WHERE rolname ~ 'superuser$|^azure_pg_admin$'
             AND pg_has_role(oid, 'USAGE')) AS is_administrator)sql";

}  // namespace

absl::StatusOr<ServerFacts> ServerFacts::Read(Connection& connection) {
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kServerFactsQuery));
  return ServerFacts{.version = rows.Text(0, "version"),
                     .role = rows.Text(0, "role"),
                     .wal_level = rows.Text(0, "wal_level"),
                     .synchronous_standby_names = rows.Text(0, "synchronous"),
                     .max_slots = rows.Integer(0, "max_slots"),
                     .slots = rows.Integer(0, "slots"),
                     .may_create = rows.Boolean(0, "may_create"),
                     .is_administrator = rows.Boolean(0, "is_administrator")};
}

}  // namespace walpost
