#include "walpost/kafka/tls_config.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

// What a key store or a trust store holds, as PEM blocks.
struct PemStore {
  std::string key;
  std::vector<std::string> certificates;  // The key's own comes first.
};

// Java takes PEM with any white space, and a properties file leaves it on one line. OpenSSL wants
// the lines back.
PemStore SplitPem(absl::string_view text) {
  PemStore store;
  const std::vector<absl::string_view> parts = absl::StrSplit(text, "-----");
  for (size_t i = 0; i + 2 < parts.size(); ++i) {
    if (!absl::StartsWith(parts[i], "BEGIN ")) continue;
    std::string body(parts[i + 1]);
    std::erase_if(body, absl::ascii_isspace);
    std::string block = absl::StrCat("-----", parts[i], "-----\n");
    for (size_t at = 0; at < body.size(); at += 64) {
      absl::StrAppend(&block, body.substr(at, 64), "\n");
    }
    absl::StrAppend(&block, "-----", parts[i + 2], "-----\n");
    if (absl::EndsWith(parts[i], "PRIVATE KEY")) store.key = block;
    if (absl::EndsWith(parts[i], "CERTIFICATE")) store.certificates.push_back(block);
  }
  return store;
}

std::optional<PemStore> OpenPkcs12(const std::string& bytes, const std::string& password) {
  // Stores made before Java 11.0.12 use RC2, which only this provider has.
  OSSL_PROVIDER* legacy = OSSL_PROVIDER_try_load(nullptr, "legacy", /*retain_fallbacks=*/1);
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  PKCS12* archive = d2i_PKCS12(nullptr, &data, static_cast<int64_t>(bytes.size()));
  BIO* pem = BIO_new(BIO_s_mem());
  EVP_PKEY* key = nullptr;
  X509* certificate = nullptr;
  STACK_OF(X509)* others = nullptr;
  const absl::Cleanup release = [&] {
    sk_X509_pop_free(others, X509_free);
    X509_free(certificate);
    EVP_PKEY_free(key);
    BIO_free(pem);
    PKCS12_free(archive);
    if (legacy != nullptr) OSSL_PROVIDER_unload(legacy);
    ERR_clear_error();
  };
  if (archive == nullptr ||
      PKCS12_parse(archive, password.c_str(), &key, &certificate, &others) != 1) {
    return std::nullopt;
  }
  if (key != nullptr) PEM_write_bio_PrivateKey(pem, key, nullptr, nullptr, 0, nullptr, nullptr);
  if (certificate != nullptr) PEM_write_bio_X509(pem, certificate);
  for (int i = 0; i < sk_X509_num(others); ++i) PEM_write_bio_X509(pem, sk_X509_value(others, i));
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(pem, &text);
  return SplitPem(absl::string_view(text, size));
}

absl::Status RefuseJavaStore(const Options& store, const std::string& path) {
  return store.Invalid(
      "location",
      absl::StrCat("only Java reads a JKS store. Convert it, giving the same password, with: "
                   "keytool -importkeystore -srckeystore ",
                   ShellWord(path), " -destkeystore ", ShellWord(path + ".p12"),
                   " -deststoretype PKCS12 ; then name the new file here and set `",
                   store.FullKey("type"), "` to PKCS12"));
}

// The content decides the format, since Java too reads PKCS#12 under its default type of JKS.
absl::StatusOr<PemStore> ReadStoreFile(const Options& store) {
  RETURN_IF_ERROR(store.Word("type", "", {"jks", "jceks", "pkcs12", "pem"}).status());
  const std::string password = store.String("password", "");
  const std::string path = store.String("location", "");
  if (path.empty()) return PemStore();
  const absl::StatusOr<std::string> bytes = ReadBinaryFile(path);
  if (!bytes.ok()) return store.Invalid("location", bytes.status().message());
  if (absl::StartsWith(*bytes, "\xFE\xED\xFE\xED") ||
      absl::StartsWith(*bytes, "\xCE\xCE\xCE\xCE")) {
    return RefuseJavaStore(store, path);
  }
  const std::optional<PemStore> content =
      absl::StrContains(*bytes, "-----BEGIN ") ? SplitPem(*bytes) : OpenPkcs12(*bytes, password);
  if (!content) {
    return store.Invalid("location",
                         absl::StrCat("cannot open ", path, ": `", store.FullKey("password"),
                                      "` is wrong, or it is neither PKCS#12 nor PEM"));
  }
  if (content->certificates.empty()) {
    return store.Invalid("location", absl::StrCat(path, " holds no certificate"));
  }
  return *content;
}

// `inline_key` holds certificates in the config itself, in place of a file.
absl::StatusOr<PemStore> ReadStore(const Options& store, absl::string_view inline_key) {
  ASSIGN_OR_RETURN(PemStore content, ReadStoreFile(store));
  const std::string text = store.String(inline_key, "");
  if (text.empty()) return content;
  if (!content.certificates.empty()) {
    return store.Invalid(inline_key, absl::StrCat("cannot be used together with `",
                                                  store.FullKey("location"), "`; keep one"));
  }
  content = SplitPem(text);
  if (content.certificates.empty()) return store.Invalid(inline_key, "holds no PEM certificate");
  return content;
}

std::string JoinCertificates(const PemStore& store) {
  std::string text;
  for (const std::string& certificate : store.certificates) text += certificate;
  return text;
}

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

absl::Status MapClientCertificate(const Options& java, Properties& out) {
  const Options keystore = java.Scope("ssl.keystore.");
  ASSIGN_OR_RETURN(PemStore store, ReadStore(keystore, "certificate.chain"));
  const std::string inline_key = keystore.String("key", "");
  const std::string key_password = java.String("ssl.key.password", "");
  if (store.certificates.empty()) {
    if (inline_key.empty()) return absl::OkStatus();
    return keystore.Invalid("certificate.chain", "is required with `ssl.keystore.key`");
  }
  if (!inline_key.empty()) store.key = SplitPem(inline_key).key;
  if (store.key.empty()) {
    return keystore.Invalid(keystore.String("location", "").empty() ? "key" : "location",
                            "holds no private key for the client's certificate");
  }
  out["ssl.key.pem"] = store.key;
  if (!key_password.empty()) out["ssl.key.password"] = key_password;
  if (store.certificates.size() == 1) {
    out["ssl.certificate.pem"] = store.certificates.front();
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(out["ssl.certificate.location"], PathOfChain(JoinCertificates(store)));
  return absl::OkStatus();
}

absl::Status CheckTlsVersions(const Options& java) {
  RETURN_IF_ERROR(java.Word("ssl.protocol", "", {"tls", "tlsv1.2", "tlsv1.3"}).status());
  const std::vector<std::string> versions = java.List("ssl.enabled.protocols");
  const auto is_oldest = [](const std::string& v) { return absl::EqualsIgnoreCase(v, "TLSv1.2"); };
  if (versions.empty() || std::any_of(versions.begin(), versions.end(), is_oldest)) {
    return absl::OkStatus();
  }
  return java.Invalid("ssl.enabled.protocols",
                      "librdkafka cannot rule out TLSv1.2; add it to the list, and set MinProtocol "
                      "in OpenSSL's own configuration to insist on TLSv1.3");
}

}  // namespace

absl::Status MapTlsSettings(const Options& java, Properties& out) {
  RETURN_IF_ERROR(CheckTlsVersions(java));
  // These choose among Java's implementations of the same checks.
  for (const char* key : {"ssl.keymanager.algorithm", "ssl.trustmanager.algorithm",
                          "ssl.secure.random.implementation"}) {
    java.Find(key);
  }
  // An empty value is Java's way to switch the host name check off.
  constexpr char kHostCheck[] = "ssl.endpoint.identification.algorithm";
  ASSIGN_OR_RETURN(out[kHostCheck], java.Word(kHostCheck, java.Find(kHostCheck) ? "none" : "https",
                                              {"https", "none"}));
  ASSIGN_OR_RETURN(const PemStore trusted,
                   ReadStore(java.Scope("ssl.truststore."), "certificates"));
  if (!trusted.certificates.empty()) out["ssl.ca.pem"] = JoinCertificates(trusted);
  return MapClientCertificate(java, out);
}

}  // namespace walpost
