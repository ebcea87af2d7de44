// Java's key stores and trust stores, in PEM, PKCS#12 or JKS.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config/options.h"
#include "walpost/net/web_client.h"

namespace walpost {

// Reads the `ssl.*` keys under `java` as a Kafka client does, and the files that they name. Call it
// for each new connection, since certificates are renewed. Every error is a config fault.
absl::StatusOr<TlsOptions> ReadJavaTls(const Options& java);

// What a store holds, as PEM blocks.
struct PemStore {
  std::string key;
  std::vector<std::string> certificates;  // The key's own comes first.
};

struct StorePasswords {
  std::string store;
  std::string key;  // If empty, the store's.
};

// With a key, the store's first key and its chain. Otherwise all of its certificates.
enum class StoreUse { kTrust, kKey };

// The content decides the format, since Java too reads PKCS#12 under its default type of JKS.
absl::StatusOr<PemStore> OpenStore(const std::string& bytes, const StorePasswords& passwords,
                                   StoreUse use);

// The same for a store that is known to be JKS.
absl::StatusOr<PemStore> OpenJks(const std::string& bytes, const StorePasswords& passwords,
                                 StoreUse use);

// `base64` under a label such as CERTIFICATE, in lines as OpenSSL wants them.
std::string PemBlock(absl::string_view label, absl::string_view base64);

}  // namespace walpost
