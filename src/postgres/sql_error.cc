#include "walpost/postgres/sql_error.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/postgres/connection.h"

namespace walpost {
namespace {

constexpr char kSqlStateUrl[] = "walpost/sqlstate";

// SQLSTATEs, and classes of them, whose cause passes by itself.
constexpr absl::string_view kPassingStates[] = {
    "08",     // The connection failed.
    "25006",  // The server is read-only: it is no longer the primary.
    "40",     // A deadlock or a serialization failure.
    "42710",  // Another relay made the slot or the publication after we saw that there was none.
    "53",     // The server is short of memory, disk or connections.
    "55006",  // Another relay is using the slot.
    "55P03",  // A lock was not granted in time.
    "57",     // A cancel or a shutdown.
};

bool PassesByItself(const SqlError& error) {
  // A limit such as max_replication_slots stays until a person raises it.
  if (error.state == "53400") return false;
  // In a system catalog, a unique violation is how the loser of a race to create something hears of
  // it. In a user's table, the same statement would violate the constraint again.
  if (error.state == "23505") return error.schema == "pg_catalog";
  const auto covers = [&](absl::string_view state) { return absl::StartsWith(error.state, state); };
  // Whatever the server ends a session for, a new session may do well.
  return absl::c_any_of(kPassingStates, covers) || error.state.empty() ||
         error.severity == "FATAL" || error.severity == "PANIC";
}

bool SaysCertificateRefused(absl::string_view text) {
  return absl::StrContains(text, "certificate") || absl::StrContains(text, "private key") ||
         absl::StrContains(text, "unknown ca") || absl::StrContains(text, "SSL was required");
}

// Under sslmode=prefer or allow, libpq follows a failed attempt with one that uses the other
// transport. If pg_hba.conf admits only one of the two, then the other is always refused, and that
// says nothing of why the attempt that counts has failed. So it is a refusal only if every attempt
// at the last address was refused.
bool EveryAttemptWasRefused(absl::string_view text) {
  constexpr absl::string_view kAttempt = "connection to server ";
  const std::vector<absl::string_view> attempts = absl::StrSplit(text, kAttempt);
  const absl::string_view address = attempts.back().substr(0, attempts.back().find(" failed:"));
  return absl::c_all_of(attempts, [&](absl::string_view attempt) {
    return !absl::StartsWith(attempt, address) || absl::StrContains(attempt, " 28000: ") ||
           SaysCertificateRefused(attempt);
  });
}

}  // namespace

std::string OneLine(absl::string_view text) {
  std::vector<absl::string_view> lines;
  for (absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    if (!absl::StartsWith(line, "LOCATION:")) lines.push_back(absl::StripAsciiWhitespace(line));
  }
  return absl::StrJoin(lines, " ");
}

SqlError SqlError::Of(const PGresult* result) {
  const auto field = [&](int code) {
    return std::string(absl::NullSafeStringView(PQresultErrorField(result, code)));
  };
  SqlError error = {.state = field(PG_DIAG_SQLSTATE),
                    .severity = field(PG_DIAG_SEVERITY_NONLOCALIZED),
                    .schema = field(PG_DIAG_SCHEMA_NAME)};
  error.message =
      OneLine(error.state.empty() ? PQresultErrorMessage(result) : field(PG_DIAG_MESSAGE_PRIMARY));
  if (const std::string hint = field(PG_DIAG_MESSAGE_HINT); !hint.empty())
    absl::StrAppend(&error.message, ". ", hint);
  return error;
}

absl::Status SqlError::ToStatus() const {
  const std::string text = absl::StrCat("PostgreSQL: ", message);
  absl::Status status = state == "42501" || absl::StartsWith(state, "28")
                            ? absl::PermissionDeniedError(text)
                        : PassesByItself(*this) ? Outage(text)
                        : state == "53400"      ? absl::ResourceExhaustedError(text)
                                                : absl::UnknownError(text);
  status.SetPayload(kSqlStateUrl, absl::Cord(state));
  return status;
}

absl::Status WithoutData(const absl::Status& status) {
  const std::string state = SqlStateOf(status);
  if (!state.starts_with("22") && !state.starts_with("P0")) return status;
  return SqlError{.state = state,
                  .message = "the query has failed on one row's data, with SQLSTATE " + state}
      .ToStatus();
}

std::string SqlStateOf(const absl::Status& status) {
  return std::string(status.GetPayload(kSqlStateUrl).value_or(absl::Cord()));
}

absl::Status ConnectError::ToStatus() const {
  const std::string line = OneLine(text);
  const auto says = [&](absl::string_view part) { return absl::StrContains(line, part); };
  const std::string message = absl::StrCat("PostgreSQL: ", line);
  if (replication && says("startup parameter")) {
    return absl::UnimplementedError(absl::StrCat(
        message,
        ". Replication needs a direct connection to the server, not one through a pooler"));
  }
  if (replication && says(" 42501: ")) {
    return absl::PermissionDeniedError(
        absl::StrCat(message, " An administrator must run: ALTER ROLE ", QuoteIdentifier(user),
                     " REPLICATION; (on a managed service, grant its replication role instead)"));
  }
  if (says(" 28P01: ") || needs_password) {
    return absl::PermissionDeniedError(
        absl::StrCat(message, ". Check database.user and database.password"));
  }
  if (says(" 3D000: "))
    return absl::NotFoundError(absl::StrCat(message, ". Check database.dbname"));
  if (!says(" 42501: ") && !EveryAttemptWasRefused(line)) return Outage(message);
  return absl::PermissionDeniedError(
      absl::StrCat(message, says(" 28000: ") || says(" 42501: ")
                                ? ". Check database.user, its rights and the server's pg_hba.conf"
                                : ". Check database.hostname and the database.ssl* keys"));
}

}  // namespace walpost
