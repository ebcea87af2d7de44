// The secret stores behind config providers.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/config/secret_stores.h"
#include "walpost/secrets/expiring_cache.h"

namespace walpost {

// The real stores, for LoadSettings(). An answer is shared by the whole process for a second, or
// for longer if it is leased.
SecretStores RealSecretStores(const Clock& clock);

// One request each. An error names neither a value nor anything else that the server has sent.
using Secret = Expiring<Properties>;
absl::StatusOr<Secret> ReadFromKubernetes(const SecretAddress& address, const Clock& clock);
absl::StatusOr<Secret> ReadFromVault(const SecretAddress& address, const Clock& clock);
absl::StatusOr<Secret> ReadFromSecretsManager(const SecretAddress& address, const Clock& clock);

// Stands for the store and the login to it, as a key of a cache.
std::string StoreIdentity(const SecretAddress& address);

}  // namespace walpost
