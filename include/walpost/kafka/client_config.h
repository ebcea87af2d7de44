// From the Java client's settings to librdkafka's.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/config/settings.h"
#include "walpost/net/oauth.h"
#include "walpost/secrets/kerberos.h"

namespace walpost {

// What differs between builds of librdkafka.
struct KafkaLibrary {
  int version = 0;  // As rd_kafka_version() gives it.

  static KafkaLibrary Linked();
};

// What every client needs to reach and log in to the brokers. It holds secrets.
struct KafkaLogin {
  // A client cannot be told of other values for these once it exists.
  bool FitsClientOf(const KafkaLogin& other) const {
    return properties == other.properties && chain == other.chain && kerberos == other.kerberos;
  }

  Properties properties;
  std::string chain;  // The client's certificates, if there is more than its own.
  std::optional<KerberosIdentity> kerberos;
  // For OAUTHBEARER. walpost fetches tokens itself, since not every build of librdkafka can.
  std::function<absl::StatusOr<AccessToken>(const Clock&)> fetch_token;
  Properties extensions;
};

// Reads the key and trust stores, and asks no server. A security setting that cannot be mapped is a
// config fault.
absl::StatusOr<KafkaLogin> ToLibrdkafka(const KafkaSettings& settings,
                                        const KafkaLibrary& library = KafkaLibrary::Linked());

}  // namespace walpost
