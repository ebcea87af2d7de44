// What `walpost init` asks of PostgreSQL, and the SQL that it proposes. It changes nothing.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "walpost/catalog/inventory.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// libpq's keywords as they came to be, with the environment and a service file. Of `password` there
// is only whether the server asked for it.
Properties EffectiveKeywords(const Connection& connection);

struct PlainColumn {
  std::string name;
  std::string type;  // As in pg_type.typname. A domain has its base type's.
};
// By the table's OID, for the tables that have a column whose name starts with "aggregate".
absl::StatusOr<std::map<uint32_t, std::vector<PlainColumn>>> ReadOutboxLikeColumns(
    Connection& connection);

// The table that SQL would take `text` for, or zero.
absl::StatusOr<uint32_t> ResolveTableName(Connection& connection, const std::string& text);

// The one that sql/outbox.sql creates.
CatalogTable ProposedOutbox();
std::vector<PlainColumn> ProposedOutboxColumns();

struct SetupSql {
  std::string script;  // With comments. Empty if nothing is needed.
  bool role_is_new = false;
  bool role_is_superuser = false;
  bool bypasses_row_security = false;  // The script lets the role do so.
  bool slot_exists = false;
};

// All that a connector with these settings lacks, for the role that they name and with no more
// rights than it needs. It does not capture ProposedOutbox() unless `creates_outbox`.
absl::StatusOr<SetupSql> PlanSetup(Connection& connection, const Settings& settings, bool is_outbox,
                                   bool creates_outbox);

}  // namespace walpost
