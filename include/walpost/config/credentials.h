// What a connector logs in with, as opposed to what its config said when it was loaded.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/config/load.h"
#include "walpost/config/options.h"
#include "walpost/config/providers.h"

namespace walpost {

// The keys whose values came from providers. Any thread may call.
class Credentials {
 public:
  struct Reading {
    Properties values;
    // Why `values` are those of an earlier reading. They may well still work, so a store that is
    // down stops nothing until a server refuses them.
    absl::Status fault;
  };

  explicit Credentials(ConfigProviders providers) : providers_(std::move(providers)) {}

  // Before it is shared. With an `allowance`, the reference may read only what that lists.
  void Add(const std::string& key, std::string written, std::string value,
           const Allowance* allowance);

  // Asks the providers again for the keys that start with `prefix`, and returns them without it.
  // Call it for each new connection.
  Reading Read(absl::string_view prefix, const Clock& clock) const;

  bool HasSameReferences(const Credentials& other) const { return written_ == other.written_; }

 private:
  absl::StatusOr<Properties> Resolve(absl::string_view prefix, const Clock& clock) const;

  const ConfigProviders providers_;
  Properties written_;
  std::set<std::string> posted_;
  Allowance allowance_;

  mutable std::mutex mutex_;
  mutable Properties values_;
  mutable Properties warnings_;  // The last one for each prefix.
};

// A sentence to add to a refusal, if the credentials that were refused could not be read again.
std::string DescribeStaleness(const absl::Status& fault);

// Where the author of a posted config may send a login that the process has and they do not: its
// cloud identity, its Kerberos keys, or a token in a file.
struct IdentityLimits {
  // Each is OK if the operator has allowed it. The error names `key`.
  absl::Status CheckHost(const std::string& key, const std::string& host) const;
  absl::Status CheckFile(const std::string& key, const std::string& path) const;

  Allowance allowance;
  bool brokers_are_operators = false;
  bool kafka_login_is_operators = false;
};

struct RdsIamSettings {
  bool operator==(const RdsIamSettings&) const = default;

  // Each may be empty.
  std::string region;
  std::string profile;
  std::string host;  // The name and port to sign for, if not those that are connected to.
  std::string port;
  absl::Duration lifetime = absl::Minutes(15);
};

// What the database connections of one connector share.
struct DatabaseLogin {
  std::shared_ptr<const Credentials> credentials;
  std::optional<RdsIamSettings> iam;
  std::atomic<bool> was_accepted = false;
};

}  // namespace walpost
