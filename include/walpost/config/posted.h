// A config that came over the REST API. Its author is trusted less than the operator.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/config/credentials.h"
#include "walpost/config/load.h"

namespace walpost {

inline constexpr char kMask[] = "********";

// Whether a setting must not be shown. An unknown key counts: a misspelt password is still one.
bool HoldsSecret(absl::string_view key, absl::string_view value, bool key_is_known);

// The key without the salt that `column.mask.hash` has in it.
std::string WithoutSalt(const std::string& key);

// Fit for a reply. A secret that is only a reference to a provider stays as it is.
Properties MaskSecrets(const Properties& config);

// `posted`, with what MaskSecrets hid of `stored` put back where the mask still stands. Fails
// if that would send a secret to another server, or over a connection that is checked in another
// way.
absl::StatusOr<Properties> RestoreSecrets(const Properties& posted, const Properties& stored);

// The same for the Kafka secrets that `connector` has taken from the worker's file or the command
// line, which alone give `operators`.
absl::Status CheckInheritedSecrets(const Properties& operators, const Properties& connector);

// What `connector` has left as the operator set it, and what else the operator allows it.
IdentityLimits LimitIdentity(const Properties& operators, const Properties& connector,
                             const Allowance& allowance);

// Refuses a reference in `sources.posted` that the operator has not allowed. Returns the values
// that a message might quote, each with the reference to show in its place. For `unresolved`, see
// ConfigProviders::Resolve().
absl::StatusOr<Properties> CheckReferences(const ConfigSources& sources, const SecretStores& stores,
                                           Properties* unresolved = nullptr);

}  // namespace walpost
