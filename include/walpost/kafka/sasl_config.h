#pragma once

#include <initializer_list>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/config/credentials.h"
#include "walpost/config/options.h"
#include "walpost/kafka/client_config.h"

namespace walpost {

// Adds the equivalents of the Java client's `sasl.*` settings to `out`. `limits` is null for a
// config that the operator wrote.
absl::Status MapSaslSettings(const Options& java, const KafkaLibrary& library,
                             const IdentityLimits* limits, KafkaLogin& out);

// The `sasl.*` settings, with the one login module of sasl.jaas.config.
struct SaslSettings {
  static constexpr char kJaasKey[] = "sasl.jaas.config";

  // For a login that the process has and the config's author may not: fails unless the operator
  // lets it go to these brokers, and lets it be read from `file`, if there is one.
  absl::Status CheckOwnIdentity(const std::string& file = "") const;
  // Fails for an option of the module that has not been read, unless it is `harmless`.
  absl::Status RefuseOtherOptions(std::initializer_list<const char*> harmless = {}) const;

  Options java;
  std::string module;
  Options options;
  const IdentityLimits* limits = nullptr;
};

// OAUTHBEARER, whichever class would fetch its tokens in Java, and AWS_MSK_IAM.
absl::Status MapTokenLogin(const SaslSettings& sasl, bool msk_mechanism, KafkaLogin& out);

}  // namespace walpost
