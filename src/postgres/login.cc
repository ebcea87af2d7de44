#include "walpost/postgres/login.h"

#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/secrets/aws_credentials.h"

namespace walpost {
namespace {

// libpq reads the files of certificates and keys again by itself. Returns why the values are stale.
absl::Status RereadCredentials(const Credentials& credentials, Properties& keywords,
                               const Clock& clock) {
  Credentials::Reading reading = credentials.Read("database.", clock);
  for (const char* key : {"user", "password", "sslpassword", "sslcert", "sslkey", "sslrootcert"}) {
    if (!reading.values[key].empty()) keywords[key] = reading.values[key];
  }
  return reading.fault;
}

absl::Status SignForRds(const RdsIamSettings& iam, Properties& keywords, const Clock& clock) {
  const std::string host = iam.host.empty() ? keywords["host"] : iam.host;
  const absl::StatusOr<AwsSigning> signing =
      PrepareAwsSigning({.profile = iam.profile}, iam.region, host, clock);
  RETURN_IF_ERROR(Annotate(signing.status(), "cannot make a token for RDS"));
  keywords["password"] =
      RdsToken(absl::StrCat(host, ":", iam.port.empty() ? keywords["port"] : iam.port),
               keywords["user"], iam.lifetime, *signing);
  // The server asks for the token as it is, and not for a hash of it.
  if (keywords["sslmode"] == "prefer" || keywords["sslmode"] == "allow")
    keywords["sslmode"] = "require";
  return absl::OkStatus();
}

}  // namespace

absl::Status LogIn(DatabaseLogin& login, Properties keywords, const Clock& clock,
                   absl::FunctionRef<absl::Status(Properties)> connect) {
  const absl::Status staleness =
      login.credentials ? RereadCredentials(*login.credentials, keywords, clock) : absl::OkStatus();
  if (login.iam) {
    const absl::Status signing = SignForRds(*login.iam, keywords, clock);
    const Fault fault = Classify(signing);
    if (fault == Fault::kNoAnswer || (fault == Fault::kFatal && login.was_accepted))
      return Outage(signing.message());
    RETURN_IF_ERROR(signing);
  }
  absl::Status status = connect(std::move(keywords));
  if (status.ok()) login.was_accepted = true;
  // A missing right is not a matter of credentials, and the first connection does not need
  // REPLICATION.
  if (!absl::IsPermissionDenied(status) || absl::StrContains(status.message(), " 42501: "))
    return status;
  const std::string refusal = absl::StrCat(status.message(), DescribeStaleness(staleness));
  if (login.was_accepted)
    return Outage("the login is no longer accepted, so each attempt reads it again: ", refusal);
  return Classify(staleness) == Fault::kNoAnswer ? Outage(refusal)
                                                 : absl::PermissionDeniedError(refusal);
}

}  // namespace walpost
