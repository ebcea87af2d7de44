#include "walpost/postgres/teardown.h"

#include "walpost/base/status.h"
#include "walpost/postgres/catalog_listing.h"
#include "walpost/postgres/postgres_database.h"
#include "walpost/postgres/slot_reservation.h"

namespace walpost {
namespace {

// A slot does not record its publication. Only a client that is streaming shows which one it reads.
constexpr char kPublicationUsersQuery[] = R"sql(
  SELECT obj_description(p.oid, 'pg_publication') AS comment, pg_has_role(p.pubowner, 'USAGE') AS owned,
    (SELECT string_agg(s.slot_name, ', ' ORDER BY s.slot_name)
     FROM pg_replication_slots s LEFT JOIN pg_stat_activity a ON a.pid = s.active_pid
     WHERE s.database = current_database() AND s.plugin = 'pgoutput' AND s.slot_name <> $2 AND
       NOT coalesce(a.query ~ '^START_REPLICATION.*publication_names.*\)' AND
                    strpos(lower(translate(substring(a.query FROM 'publication_names.*'), '"''', '')),
                           lower(translate(p.pubname, '"''', ''))) = 0, false)) AS users
  FROM pg_publication p WHERE p.pubname = $1)sql";

}  // namespace

absl::StatusOr<std::optional<PublicationUse>> ReadPublicationUse(Connection& connection,
                                                                 const DatabaseSettings& database) {
  ASSIGN_OR_RETURN(
      const Rows found,
      connection.Query(kPublicationUsersQuery, {database.publication_name, database.slot_name}));
  if (found.empty()) return std::nullopt;
  return PublicationUse{
      !found.IsNull(0, "comment") && found.Text(0, "comment") == kPublicationComment,
      found.Boolean(0, "owned"), found.IsNull(0, "users") ? "" : found.Text(0, "users")};
}

absl::Status DropUnusedSlot(Connection& connection, const std::string& name) {
  return connection
      .Query(absl::StrCat(ReserveSlotSql(name), "SELECT pg_drop_replication_slot(",
                          QuoteLiteral(name), ")"))
      .status();
}

absl::Status DropPublication(Connection& connection, const std::string& name) {
  return connection.Execute("DROP PUBLICATION " + QuoteIdentifier(name)).status();
}

}  // namespace walpost
