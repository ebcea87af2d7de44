// The providers that ask a server. `secrets` implements them, since this layer touches no socket.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/config/options.h"

namespace walpost {

enum class StoreKind {
  kKubernetesSecret,
  kKubernetesConfigMap,
  kLensesVault,
  kCustenborderVault,
  kAwsSecretsManager,
};

struct SecretAddress {
  StoreKind kind = StoreKind::kKubernetesSecret;
  std::string provider;   // "config.providers.ALIAS.param.", for messages.
  Properties parameters;  // The provider's, resolved, under their full keys.
  std::string path;
};

struct SecretStores {
  // The keys and values of one secret, or kNoAnswer while its store is down. Any thread may call.
  absl::StatusOr<Properties> (*read)(const SecretAddress& address, const Clock& clock) = nullptr;
  const Clock* clock = nullptr;
};

}  // namespace walpost
