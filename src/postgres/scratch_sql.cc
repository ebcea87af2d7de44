#include "walpost/postgres/scratch_sql.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr char kScratchListQuery[] = R"sql(
  SELECT * FROM (
    SELECT 0 AS kind, slot_name::text AS name FROM pg_replication_slots s
    WHERE database = current_database() AND plugin = 'pgoutput' AND NOT temporary AND
      NOT (pg_is_in_recovery() AND coalesce((to_jsonb(s) ->> 'synced')::bool, false))
    UNION SELECT 1, pubname FROM pg_publication WHERE NOT pg_is_in_recovery()
    UNION SELECT 2, nspname FROM pg_namespace WHERE NOT pg_is_in_recovery()
    UNION SELECT -1, application_name FROM pg_stat_activity) AS named
  WHERE starts_with(name, $1) ORDER BY kind, name)sql";

constexpr char kSlotSampleQuery[] = R"sql(
  SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8 AS time_us,
         pg_current_wal_insert_lsn() AS wal_end,
         (SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = $1) AS confirmed)sql";

constexpr char kSenderBlockedQuery[] = R"sql(
  SELECT FROM pg_stat_activity
  WHERE application_name = $1 AND lower(wait_event) IN ('walsenderwritedata', 'clientwrite'))sql";

std::string ScratchTableOf(const std::string& name) {
  return absl::StrCat(QuoteIdentifier(name), ".", kScratchTable);
}

}  // namespace

std::vector<std::string> ScratchStatements(const std::string& name) {
  const std::string quoted = QuoteIdentifier(name);
  const std::string table = ScratchTableOf(name);
  return {absl::StrCat("CREATE SCHEMA ", quoted, ";"),
          absl::StrCat("COMMENT ON SCHEMA ", quoted, " IS 'Removed by walpost drill --cleanup';"),
          absl::StrCat("CREATE TABLE ", table,
                       " (id bigint PRIMARY KEY, aggregatetype text, aggregateid text, type text, "
                       "payload jsonb, created_at timestamptz DEFAULT now());"),
          absl::StrCat("CREATE PUBLICATION ", quoted, " FOR TABLE ", table,
                       " WITH (publish = 'insert');")};
}

absl::Status CreateScratchTable(Connection& connection, const std::string& name) {
  return connection.Query(absl::StrJoin(ScratchStatements(name), " "), {}, absl::Seconds(30))
      .status();
}

std::string GrantForScratch(const std::string& database, const std::string& role) {
  return absl::StrCat("GRANT CREATE ON DATABASE ", QuoteIdentifier(database), " TO ",
                      QuoteIdentifier(role), ";");
}

absl::StatusOr<std::vector<std::string>> ListPublicationsOfAllTables(Connection& connection) {
  ASSIGN_OR_RETURN(
      const Rows rows,
      connection.Query(
          "SELECT pubname FROM pg_publication WHERE puballtables AND pubinsert ORDER BY 1"));
  std::vector<std::string> names(rows.size());
  for (int i = 0; i < rows.size(); ++i) names[i] = rows.Text(i, "pubname");
  return names;
}

std::string ScratchObject::Describe() const {
  constexpr const char* kWords[] = {"slot ", "publication ", "schema "};
  return kWords[static_cast<int>(kind)] + name;
}

absl::StatusOr<ScratchListing> ListScratch(Connection& connection, const std::string& prefix) {
  ASSIGN_OR_RETURN(const Rows role, connection.Query("SELECT pg_is_in_recovery() AS standby"));
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kScratchListQuery, {prefix}));
  ScratchListing listing = {.standby = role.Boolean(0, "standby")};
  for (int i = 0; i < rows.size(); ++i) {
    if (const int64_t kind = rows.Integer(i, "kind"); kind < 0) {
      listing.sessions.push_back(rows.Text(i, "name"));
    } else {
      listing.objects.push_back({static_cast<ScratchObject::Kind>(kind), rows.Text(i, "name")});
    }
  }
  return listing;
}

absl::Status DropScratch(Connection& connection, const ScratchObject& object) {
  if (object.kind == ScratchObject::Kind::kSlot) {
    // A WAL sender outlives a relay that the network was cut to.
    RETURN_IF_ERROR(connection
                        .Query("SELECT pg_terminate_backend(active_pid, 2000) "
                               "FROM pg_replication_slots WHERE slot_name = $1 AND active",
                               {object.name})
                        .status());
    return connection
        .Query(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
            "WHERE slot_name = $1",
            {object.name})
        .status();
  }
  const std::string name = QuoteIdentifier(object.name);
  // After a failover there may be no synchronous standby left to wait for.
  return connection
      .Query("SET LOCAL synchronous_commit = local; " +
             (object.kind == ScratchObject::Kind::kPublication
                  ? "DROP PUBLICATION IF EXISTS " + name
                  : absl::StrCat("DROP TABLE IF EXISTS ", ScratchTableOf(object.name),
                                 "; DROP SCHEMA IF EXISTS ", name)))
      .status();
}

absl::Status BeginScratchInsert(Connection& connection, const std::string& name,
                                const std::vector<ScratchRow>& rows) {
  const auto values = [](std::string* out, const ScratchRow& row) {
    absl::StrAppend(out, "(", row.number, ", 'order', ", QuoteLiteral(row.key), ", 'OrderPlaced', ",
                    QuoteLiteral(row.payload), ")");
  };
  return connection
      .Query(absl::StrCat("BEGIN; INSERT INTO ", ScratchTableOf(name),
                          " (id, aggregatetype, aggregateid, type, payload) VALUES ",
                          absl::StrJoin(rows, ", ", values)))
      .status();
}

absl::Status EndScratchInsert(Connection& connection, ScratchEnding ending) {
  constexpr const char* kEndings[] = {"COMMIT", "SET LOCAL synchronous_commit = off; COMMIT",
                                      "ROLLBACK"};
  return connection.Query(kEndings[static_cast<int>(ending)]).status();
}

absl::StatusOr<std::vector<bool>> ReadScratchNumbers(Connection& connection,
                                                     const std::string& name, int64_t count) {
  ASSIGN_OR_RETURN(
      const Rows runs,
      connection.Query(absl::StrCat("SELECT min(id) AS low, max(id) AS high FROM (SELECT id, id - "
                                    "row_number() OVER (ORDER BY id) AS run FROM ",
                                    ScratchTableOf(name),
                                    " WHERE id >= 0 AND id < $1) AS numbered GROUP BY run"),
                       {absl::StrCat(count)}, absl::Minutes(2)));
  std::vector<bool> stored(count);
  for (int i = 0; i < runs.size(); ++i) {
    std::fill(stored.begin() + runs.Integer(i, "low"), stored.begin() + runs.Integer(i, "high") + 1,
              true);
  }
  return stored;
}

absl::StatusOr<SlotSample> SampleScratchSlot(Connection& connection, const std::string& name) {
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kSlotSampleQuery, {name}));
  return SlotSample{rows.Integer(0, "time_us"), rows.Position(0, "wal_end"),
                    rows.Position(0, "confirmed")};
}

absl::StatusOr<bool> IsScratchSenderBlocked(Connection& connection, const std::string& name) {
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kSenderBlockedQuery, {name}));
  return !rows.empty();
}

}  // namespace walpost
