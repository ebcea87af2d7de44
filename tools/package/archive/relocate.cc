// Linked only into the archive's binary. The libraries there were built for another place, so this
// tells them, before main(), where the archive's files and the host's certificates are.
#include <sasl/sasl.h>

#include <cstdlib>
#include <filesystem>

namespace {

// Where distributions keep the authorities that they trust.
constexpr const char* kBundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu and Arch.
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Red Hat, Fedora and Amazon Linux.
    "/etc/ssl/ca-bundle.pem",                             // SUSE.
};

[[gnu::constructor]] void Relocate() {
  std::error_code error;
  const std::filesystem::path top =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path().parent_path();
  // Not by SASL_PATH, or the host's programs that `walpost drill --inject` starts would load these.
  sasl_set_path(SASL_PATH_TYPE_PLUGIN, (top / "lib/walpost/sasl2").string().data());
  setenv("TZDIR", (top / "share/walpost/zoneinfo").c_str(), /*overwrite=*/0);
  for (const char* bundle : kBundles) {
    if (std::filesystem::exists(bundle, error)) setenv("SSL_CERT_FILE", bundle, /*overwrite=*/0);
  }
}

}  // namespace
