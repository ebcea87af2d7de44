#include "walpost/kafka/tls_config.h"

#include "walpost/base/status.h"
#include "walpost/net/java_stores.h"

namespace walpost {

absl::Status MapTlsSettings(const Options& java, KafkaLogin& out) {
  ASSIGN_OR_RETURN(const TlsOptions tls, ReadJavaTls(java));
  Properties& properties = out.properties;
  properties["ssl.endpoint.identification.algorithm"] = tls.check_host_name ? "https" : "none";
  if (!tls.trusted.empty()) properties["ssl.ca.pem"] = tls.trusted;
  if (tls.chain.empty()) return absl::OkStatus();
  properties["ssl.key.pem"] = tls.key;
  if (!tls.key_password.empty()) properties["ssl.key.password"] = tls.key_password;
  const bool alone = tls.chain.rfind("-----BEGIN ") == 0;
  (alone ? properties["ssl.certificate.pem"] : out.chain) = tls.chain;
  return absl::OkStatus();
}

}  // namespace walpost
