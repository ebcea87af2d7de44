#include "walpost/kafka/client_config.h"

#include <librdkafka/rdkafka.h>

#include "absl/strings/match.h"
#include "walpost/base/status.h"
#include "walpost/kafka/sasl_config.h"
#include "walpost/kafka/tls_config.h"

namespace walpost {

KafkaLibrary KafkaLibrary::Linked() { return {.version = rd_kafka_version()}; }

absl::StatusOr<KafkaLogin> ToLibrdkafka(const KafkaSettings& settings,
                                        const KafkaLibrary& library) {
  const Options java(settings.client);
  ASSIGN_OR_RETURN(const std::string protocol,
                   java.Word("security.protocol", "plaintext",
                             {"plaintext", "ssl", "sasl_plaintext", "sasl_ssl"}));
  KafkaLogin out;
  out.properties = {{"bootstrap.servers", java.String("bootstrap.servers", "")},
                    {"client.id", java.String("client.id", "walpost")},
                    {"security.protocol", protocol}};
  // As in Java, the settings of a layer that the protocol lacks are not looked at.
  const bool tls = absl::EndsWith(protocol, "ssl");
  const bool sasl = absl::StartsWith(protocol, "sasl");
  if (tls) RETURN_IF_ERROR(MapTlsSettings(java, out));
  if (sasl) RETURN_IF_ERROR(MapSaslSettings(java, library, settings.identity_limits.get(), out));
  for (const std::string& key : java.UnaskedKeys()) {
    const bool applies = absl::StartsWith(key, "ssl.") ? tls : sasl;
    if (applies && !java.String(key, "").empty()) {
      return java.Invalid(key,
                          "walpost cannot apply this Kafka security setting; remove it, or see "
                          "docs/operating/security.md for those that it takes");
    }
  }
  return out;
}

}  // namespace walpost
