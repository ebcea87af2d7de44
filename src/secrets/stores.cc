#include "walpost/secrets/stores.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace walpost {
namespace {

absl::StatusOr<Secret> AskStore(const SecretAddress& address, const Clock& clock) {
  switch (address.kind) {
    case StoreKind::kKubernetesSecret:
    case StoreKind::kKubernetesConfigMap:
      return ReadFromKubernetes(address, clock);
    case StoreKind::kLensesVault:
    case StoreKind::kCustenborderVault:
      return ReadFromVault(address, clock);
    case StoreKind::kAwsSecretsManager:
      break;
  }
  return ReadFromSecretsManager(address, clock);
}

absl::StatusOr<Properties> ReadRecentSecret(const SecretAddress& address, const Clock& clock) {
  static auto& cache = *new ExpiringCache<Properties>;
  return cache.Get(absl::StrCat(StoreIdentity(address), "\n", address.path), clock,
                   [&] { return AskStore(address, clock); });
}

}  // namespace

SecretStores RealSecretStores(const Clock& clock) { return {ReadRecentSecret, &clock}; }

std::string StoreIdentity(const SecretAddress& address) {
  return absl::StrCat(static_cast<int>(address.kind), "\n",
                      absl::StrJoin(address.parameters, "\n", absl::PairFormatter("=")));
}

}  // namespace walpost
