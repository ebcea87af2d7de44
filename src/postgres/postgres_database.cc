#include "walpost/postgres/postgres_database.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

absl::StatusOr<Server> IdentifySystem(Connection& replication) {
  const absl::StatusOr<Rows> system = replication.Query("IDENTIFY_SYSTEM");
  if (SqlStateOf(system.status()) == "42601") {
    return absl::UnimplementedError(
        absl::StrCat(replication.address(),
                     " does not take replication commands, so it is probably a connection pooler. "
                     "walpost needs a direct connection to the server"));
  }
  RETURN_IF_ERROR(system.status());
  Server server = {.system_id = system->Text(0, "systemid"),
                   .database = system->Text(0, "dbname"),
                   .timeline = system->Oid(0, "timeline")};
  if (server.timeline == 1) return server;
  const absl::StatusOr<Rows> file =
      replication.Query(absl::StrCat("TIMELINE_HISTORY ", server.timeline));
  // Some backup tools leave the history out. A position on an earlier timeline then counts as a
  // gap.
  if (SqlStateOf(file.status()) == "58P01") return server;
  RETURN_IF_ERROR(file.status());
  const std::string content = file->Text(0, "content");
  for (const absl::string_view line : absl::StrSplit(content, '\n')) {
    const std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    uint32_t timeline = 0;
    const std::optional<Lsn> end = words.size() >= 2 ? Lsn::Parse(words[1]) : std::nullopt;
    if (end && absl::SimpleAtoi(words[0], &timeline)) server.history.push_back({timeline, *end});
  }
  return server;
}

}  // namespace

absl::Status PostgresDatabase::Connect() {
  Disconnect();
  RETURN_IF_ERROR(primary_.Connect());
  ASSIGN_OR_RETURN(const Rows level, primary_.Query("SHOW wal_level"));
  if (level.Text(0, "wal_level") != "logical") {
    return absl::FailedPreconditionError(
        absl::StrCat("wal_level is ", level.Text(0, "wal_level"),
                     "; an administrator must run ALTER SYSTEM SET wal_level = logical; and "
                     "restart PostgreSQL"));
  }
  ASSIGN_OR_RETURN(Connection * replication, primary_.Replication());
  ASSIGN_OR_RETURN(server_, IdentifySystem(*replication));
  return absl::OkStatus();
}

void PostgresDatabase::Disconnect() {
  stream_.Close();
  snapshots_.Disconnect();
  primary_.Disconnect();
}

absl::StatusOr<Server> PostgresDatabase::Identify() {
  ASSIGN_OR_RETURN(const Rows wal, primary_.Query("SELECT pg_current_wal_insert_lsn() AS lsn"));
  server_.wal_end = wal.Position(0, "lsn");
  return server_;
}

absl::StatusOr<Lsn> PostgresDatabase::MarkWal() {
  // Taking a transaction id makes this statement write a commit record beyond the position.
  ASSIGN_OR_RETURN(
      const Rows rows,
      primary_.Query("SELECT pg_current_wal_insert_lsn() AS lsn, pg_current_xact_id()"));
  return rows.Position(0, "lsn");
}

}  // namespace walpost
