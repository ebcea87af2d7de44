#include "walpost/kafka/tls_config.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <string>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/net/java_stores.h"

namespace walpost {
namespace {

// Older librdkafka sends intermediate certificates only if it reads them from a file. This one is
// in memory, and lasts as long as the process.
absl::StatusOr<std::string> PathOfChain(const std::string& chain) {
  static std::mutex mutex;
  static Properties paths;
  const std::lock_guard lock(mutex);
  if (const auto known = paths.find(chain); known != paths.end()) return known->second;
  const int file = memfd_create("certificate-chain", MFD_CLOEXEC);
  if (file < 0 || write(file, chain.data(), chain.size()) != std::ssize(chain)) {
    return absl::ErrnoToStatus(errno, "cannot hold the client's certificate chain in memory");
  }
  return paths[chain] = absl::StrCat("/proc/self/fd/", file);
}

}  // namespace

absl::Status MapTlsSettings(const Options& java, Properties& out) {
  ASSIGN_OR_RETURN(const TlsOptions tls, ReadJavaTls(java));
  out["ssl.endpoint.identification.algorithm"] = tls.check_host_name ? "https" : "none";
  if (!tls.trusted.empty()) out["ssl.ca.pem"] = tls.trusted;
  if (tls.chain.empty()) return absl::OkStatus();
  out["ssl.key.pem"] = tls.key;
  if (!tls.key_password.empty()) out["ssl.key.password"] = tls.key_password;
  if (tls.chain.rfind("-----BEGIN ") == 0) {
    out["ssl.certificate.pem"] = tls.chain;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(out["ssl.certificate.location"], PathOfChain(tls.chain));
  return absl::OkStatus();
}

}  // namespace walpost
