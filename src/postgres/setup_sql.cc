#include "walpost/postgres/setup_sql.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/postgres/catalog_listing.h"
#include "walpost/postgres/publication_plan.h"
#include "walpost/postgres/server_facts.h"

namespace walpost {
namespace {

constexpr char kOutboxScript[] =
#include "outbox.sql.inc"
    ;

constexpr char kOutboxLikeQuery[] = R"sql(
  SELECT a.attrelid, a.attname, coalesce(base.typname, t.typname) AS typname
  FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
  LEFT JOIN pg_type base ON base.oid = t.typbasetype
  WHERE a.attnum > 0 AND NOT a.attisdropped AND a.attrelid IN (
    SELECT attrelid FROM pg_attribute WHERE attname ILIKE 'aggregate%' AND attrelid >= 16384)
  ORDER BY a.attrelid, a.attnum)sql";

// A role that does not exist yet will have the rights of PUBLIC. On RDS and Aurora a role stands in
// for the REPLICATION attribute.
constexpr char kRoleQuery[] = R"sql(
  SELECT r.oid IS NOT NULL AS present, r.rolcanlogin, r.rolsuper,
         r.rolsuper OR r.rolreplication OR pg_has_role(r.oid, managed.oid, 'USAGE') AS replicates,
         managed.rolname AS managed_role,
         has_database_privilege(coalesce(r.rolname, 'public'), current_database(), 'CONNECT')
           AS connects,
         EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $2) AS slot_exists
  FROM (SELECT) AS one LEFT JOIN pg_roles r ON r.rolname = $1
  LEFT JOIN pg_roles managed ON managed.rolname = 'rds_replication')sql";

constexpr char kTableRightsQuery[] = R"sql(
  SELECT has_schema_privilege(coalesce(r.rolname, 'public'), c.relnamespace, 'USAGE') AND
           has_table_privilege(coalesce(r.rolname, 'public'), c.oid, 'SELECT') AS readable,
         c.relrowsecurity AND NOT coalesce(r.rolsuper OR r.rolbypassrls OR
           (pg_has_role(r.oid, c.relowner, 'USAGE') AND NOT c.relforcerowsecurity), false) AS hidden
  FROM pg_class c LEFT JOIN pg_roles r ON r.rolname = $1 WHERE c.oid = $2)sql";

// From PostgreSQL 18 on, such a column in the replica identity makes UPDATE and DELETE fail.
constexpr char kGeneratedColumnQuery[] = R"sql(
  SELECT FROM pg_attribute WHERE attrelid = $1 AND attgenerated <> '' AND NOT attisdropped AND
    current_setting('server_version_num')::int >= 180000)sql";

// psql goes on after an error, and a publication without the identities before it would break
// writers. They also queue behind an ALTER TABLE that waits for its lock.
std::string AllOrNothing(const std::string& script) {
  if (script.empty()) return "";
  return absl::StrCat("BEGIN;\nSET LOCAL lock_timeout = '2s';\n", script, "COMMIT;\n");
}

void AddStep(std::string& script, absl::string_view why, absl::string_view sql) {
  absl::StrAppend(&script, "-- ", Printable(why), "\n", sql, "\n");
}

absl::Status PlanServer(Connection& connection, SetupSql& setup) {
  ASSIGN_OR_RETURN(const ServerFacts server, ServerFacts::Read(connection));
  if (server.wal_level != "logical") {
    AddStep(setup.script, "Restart PostgreSQL after this. A managed service has its own setting.",
            "ALTER SYSTEM SET wal_level = logical;");
  }
  if (!setup.slot_exists && server.slots >= server.max_slots) {
    AddStep(setup.script, "Every replication slot is taken. Restart PostgreSQL after this.",
            absl::StrCat("ALTER SYSTEM SET max_replication_slots = ", server.max_slots + 5, ";"));
  }
  return absl::OkStatus();
}

void PlanRole(const Rows& role, const DatabaseSettings& database, SetupSql& setup) {
  const std::string name = QuoteIdentifier(database.connection.at("user"));
  if (setup.role_is_new) {
    AddStep(setup.script, "Then give it a password: in psql, \\password " + name,
            absl::StrCat("CREATE ROLE ", name, " LOGIN;"));
  } else if (!role.Boolean(0, "rolcanlogin")) {
    AddStep(setup.script, "The role cannot log in.", absl::StrCat("ALTER ROLE ", name, " LOGIN;"));
  }
  if (!role.Boolean(0, "replicates")) {
    AddStep(setup.script, "To read the slot.",
            role.IsNull(0, "managed_role")
                ? absl::StrCat("ALTER ROLE ", name, " REPLICATION;")
                : absl::StrCat("GRANT ", role.Text(0, "managed_role"), " TO ", name, ";"));
  }
  if (!role.Boolean(0, "connects")) {
    AddStep(setup.script, "To connect.",
            absl::StrCat("GRANT CONNECT ON DATABASE ", QuoteIdentifier(database.name), " TO ", name,
                         ";"));
  }
}

// Makes `listing` what the connector's role will see once the script so far has run.
absl::Status PlanTables(Connection& connection, const Settings& settings, bool is_outbox,
                        CatalogListing& listing, SetupSql& setup) {
  const std::string& role = settings.database.connection.at("user");
  const Inventory today(settings, listing);
  for (CatalogTable& table : listing.tables) {
    const CatalogTable* reported = today.ReportedAs(table);
    if (reported == nullptr) continue;
    table.owned = true;  // Whoever runs the script is.
    if (reported->oid == table.oid) {
      ASSIGN_OR_RETURN(const Rows rights,
                       connection.Query(kTableRightsQuery, {role, absl::StrCat(table.oid)}));
      table.readable = rights.empty() ? setup.role_is_superuser : rights.Boolean(0, "readable");
      setup.bypasses_row_security |= !rights.empty() && rights.Boolean(0, "hidden");
    }
    // Of a table without an identity only the inserts are published, and that is all that an
    // outbox has to say.
    if (is_outbox) table.has_identity = false;
    if (is_outbox || table.has_identity) continue;
    table.has_identity = true;
    if (table.partitioned) {
      if (today.IsPublished(table)) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          "the partitioned table ", SqlName(table),
          " has no primary key, so once it is published, UPDATE and DELETE would fail in every "
          "new partition. Give it a primary key. Or, if only its inserts matter, write a config "
          "with skipped.operations=u,d"));
    }
    ASSIGN_OR_RETURN(const Rows generated,
                     connection.Query(kGeneratedColumnQuery, {absl::StrCat(table.oid)}));
    table.identity_is_generated = !generated.empty() && !table.publishes_generated;
    AddStep(
        setup.script,
        "It has no replica identity, so once published it could not be updated or deleted from.",
        absl::StrCat("ALTER TABLE ", SqlName(table), " REPLICA IDENTITY FULL;"));
  }
  listing.publication.owned = true;
  if (setup.bypasses_row_security) {
    AddStep(setup.script,
            "Row-level security would hide rows from the first snapshot. Only the relay may use "
            "this role.",
            absl::StrCat("ALTER ROLE ", QuoteIdentifier(role), " BYPASSRLS;"));
  }
  return absl::OkStatus();
}

}  // namespace

Properties EffectiveKeywords(const Connection& connection) {
  PGconn* handle = connection.get();
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfo(handle),
                                                                             PQconninfoFree);
  Properties keywords;
  for (const PQconninfoOption* option = options.get();
       option != nullptr && option->keyword != nullptr; ++option) {
    const absl::string_view value = absl::NullSafeStringView(option->val);
    if (!value.empty() && value != absl::NullSafeStringView(option->compiled))
      keywords[option->keyword] = std::string(value);
  }
  keywords["host"] = PQhost(handle);
  keywords["port"] = PQport(handle);
  keywords["user"] = PQuser(handle);
  keywords["dbname"] = PQdb(handle);
  keywords.erase("password");
  if (PQconnectionUsedPassword(handle) != 0) keywords["password"] = "";
  return keywords;
}

absl::StatusOr<std::map<uint32_t, std::vector<PlainColumn>>> ReadOutboxLikeColumns(
    Connection& connection) {
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kOutboxLikeQuery, {}, absl::Minutes(1)));
  std::map<uint32_t, std::vector<PlainColumn>> tables;
  for (int i = 0; i < rows.size(); ++i)
    tables[rows.Oid(i, "attrelid")].push_back({rows.Text(i, "attname"), rows.Text(i, "typname")});
  return tables;
}

absl::StatusOr<uint32_t> ResolveTableName(Connection& connection, const std::string& text) {
  const absl::StatusOr<Rows> rows = connection.Query("SELECT to_regclass($1)::oid AS oid", {text});
  // Text that is no name at all is an error before PostgreSQL 16.
  const std::string state = SqlStateOf(rows.status());
  if (state.starts_with("42") || state.starts_with("0A")) return 0;
  RETURN_IF_ERROR(rows.status());
  return rows->Oid(0, "oid");
}

CatalogTable ProposedOutbox() { return {.oid = 1, .schema = "public", .name = "outbox"}; }

std::vector<PlainColumn> ProposedOutboxColumns() {
  return {{"id", "uuid"},         {"aggregatetype", "text"}, {"aggregateid", "text"},
          {"type", "text"},       {"payload", "jsonb"},      {"headers", "jsonb"},
          {"traceparent", "text"}};
}

absl::StatusOr<SetupSql> PlanSetup(Connection& connection, const Settings& settings, bool is_outbox,
                                   bool creates_outbox) {
  const DatabaseSettings& database = settings.database;
  const std::string& name = database.connection.at("user");
  ASSIGN_OR_RETURN(const Rows role, connection.Query(kRoleQuery, {name, database.slot_name}));
  SetupSql setup = {.role_is_new = !role.Boolean(0, "present"),
                    .role_is_superuser = role.Boolean(0, "rolsuper"),
                    .slot_exists = role.Boolean(0, "slot_exists")};
  ASSIGN_OR_RETURN(CatalogListing listing, ReadCatalogListing(connection, settings));
  if (creates_outbox) {
    absl::StrAppend(&setup.script, "SET search_path = public;\n", kOutboxScript,
                    "RESET search_path;\n");
    listing.tables.push_back(ProposedOutbox());
  }
  PlanRole(role, database, setup);
  RETURN_IF_ERROR(PlanTables(connection, settings, is_outbox, listing, setup));

  // The plan is the one that a relay with the right to publish would carry out.
  Settings owner = settings;
  owner.database.publication_mode = PublicationMode::kFiltered;
  const Inventory inventory(owner, std::move(listing));
  if (const std::string grants = MissingGrants(inventory, owner, name); !grants.empty())
    AddStep(setup.script, "For the first snapshot.", grants);
  ASSIGN_OR_RETURN(const PublicationPlan publication, PlanPublication(owner, inventory, is_outbox));
  if (!publication.sql.empty())
    AddStep(setup.script, "The changes that the slot carries.", publication.sql);
  setup.script = AllOrNothing(setup.script);
  RETURN_IF_ERROR(PlanServer(connection, setup));
  return setup;
}

}  // namespace walpost
