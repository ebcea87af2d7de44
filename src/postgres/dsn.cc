#include "walpost/postgres/dsn.h"

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace walpost {
namespace {

// An unescaped @ or / in a URI's password leaves the rest of it where messages would show it.
bool HasSpiltPassword(Properties keywords, bool uri) {
  return keywords["port"].find_first_not_of("0123456789,") != std::string::npos ||
         (uri && absl::StrContains(keywords["host"] + keywords["dbname"], '@'));
}

}  // namespace

absl::StatusOr<Properties> ParseDsn(absl::string_view dsn) {
  const std::string text(absl::StripPrefix(absl::StripAsciiWhitespace(dsn), "jdbc:"));
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(text.c_str(), /*errmsg=*/nullptr), PQconninfoFree);
  Properties keywords;
  for (const PQconninfoOption* option = options.get();
       option != nullptr && option->keyword != nullptr; ++option) {
    if (option->val != nullptr) keywords[option->keyword] = option->val;
  }
  if (keywords.empty() || HasSpiltPassword(keywords, absl::StartsWith(text, "postgres"))) {
    return absl::InvalidArgumentError(
        "--dsn must be like postgresql://user:password@host:5432/database, with @ / % in the "
        "password written as %40 %2F %25, or like \"host=... port=... user=... dbname=...\" with "
        "libpq's keywords. It is not shown, as it may hold a password");
  }
  return keywords;
}

absl::StatusOr<Connection> OpenDsn(const Properties& keywords, const Clock& clock) {
  std::vector<std::string> failures;
  for (const Properties& one : Connection::SplitHosts({.connection = keywords})) {
    absl::StatusOr<Connection> connection = Connection::Open(one, Connection::Kind::kSql, clock);
    if (connection.ok() || absl::IsCancelled(connection.status())) return connection;
    // The advice names a connector's keys, and there is no connector here.
    const absl::string_view message = connection.status().message();
    failures.emplace_back(message.substr(0, message.find(". Check database.")));
  }
  return absl::UnavailableError(absl::StrJoin(failures, "; "));
}

}  // namespace walpost
