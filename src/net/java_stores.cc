#include "walpost/net/java_stores.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>

#include <algorithm>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

// Java takes PEM with any white space, and a properties file leaves it on one line.
PemStore SplitPem(absl::string_view text) {
  PemStore store;
  const std::vector<absl::string_view> parts = absl::StrSplit(text, "-----");
  for (size_t i = 0; i + 2 < parts.size(); ++i) {
    absl::string_view label = parts[i];
    if (!absl::ConsumePrefix(&label, "BEGIN ")) continue;
    if (absl::EndsWith(label, "PRIVATE KEY")) store.key = PemBlock(label, parts[i + 1]);
    if (absl::EndsWith(label, "CERTIFICATE"))
      store.certificates.push_back(PemBlock(label, parts[i + 1]));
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

absl::StatusOr<PemStore> ReadStoreFile(const Options& store, StoreUse use,
                                       const std::string& key_password) {
  RETURN_IF_ERROR(store.Word("type", "", {"jks", "jceks", "pkcs12", "pem"}).status());
  const StorePasswords passwords = {store.String("password", ""), key_password};
  const std::string path = store.String("location", "");
  if (path.empty()) return PemStore();
  const absl::StatusOr<std::string> bytes = ReadBinaryFile(path);
  if (!bytes.ok()) return store.Invalid("location", bytes.status().message());
  absl::StatusOr<PemStore> content = OpenStore(*bytes, passwords, use);
  if (content.ok()) return content;
  const bool wrong_password = absl::IsPermissionDenied(content.status());
  return store.Invalid(
      "location",
      absl::StrCat(
          "cannot open ", path, ": ",
          wrong_password ? absl::StrCat("`", store.FullKey("password"), "` is wrong, or ") : "",
          content.status().message()));
}

// `inline_key` holds certificates in the config itself, in place of a file.
absl::StatusOr<PemStore> ReadStore(const Options& store, absl::string_view inline_key, StoreUse use,
                                   const std::string& key_password) {
  ASSIGN_OR_RETURN(PemStore content, ReadStoreFile(store, use, key_password));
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

absl::Status ReadClientCertificate(const Options& java, TlsOptions& tls) {
  const Options keystore = java.Scope("ssl.keystore.");
  tls.key_password = java.String("ssl.key.password", "");
  ASSIGN_OR_RETURN(const PemStore store,
                   ReadStore(keystore, "certificate.chain", StoreUse::kKey, tls.key_password));
  const std::string inline_key = keystore.String("key", "");
  if (store.certificates.empty()) {
    if (inline_key.empty()) return absl::OkStatus();
    return keystore.Invalid("certificate.chain", "is required with `ssl.keystore.key`");
  }
  tls.chain = absl::StrJoin(store.certificates, "");
  tls.key = inline_key.empty() ? store.key : SplitPem(inline_key).key;
  if (!tls.key.empty()) return absl::OkStatus();
  return keystore.Invalid(keystore.String("location", "").empty() ? "key" : "location",
                          "holds no private key for the client's certificate");
}

absl::Status CheckTlsVersions(const Options& java) {
  RETURN_IF_ERROR(java.Word("ssl.protocol", "", {"tls", "tlsv1.2", "tlsv1.3"}).status());
  const std::vector<std::string> versions = java.List("ssl.enabled.protocols");
  const auto is_oldest = [](const std::string& v) { return absl::EqualsIgnoreCase(v, "TLSv1.2"); };
  if (versions.empty() || std::any_of(versions.begin(), versions.end(), is_oldest)) {
    return absl::OkStatus();
  }
  return java.Invalid("ssl.enabled.protocols",
                      "walpost cannot rule out TLSv1.2; add it to the list, and set MinProtocol "
                      "in OpenSSL's own configuration to insist on TLSv1.3");
}

}  // namespace

std::string PemBlock(absl::string_view label, absl::string_view base64) {
  std::string body(base64);
  std::erase_if(body, absl::ascii_isspace);
  return absl::StrCat("-----BEGIN ", label, "-----\n",
                      absl::StrJoin(absl::StrSplit(body, absl::ByLength(64)), "\n"), "\n-----END ",
                      label, "-----\n");
}

absl::StatusOr<PemStore> OpenStore(const std::string& bytes, const StorePasswords& passwords,
                                   StoreUse use) {
  if (absl::StartsWith(bytes, "\xCE\xCE\xCE\xCE")) {
    return absl::InvalidArgumentError(
        "only Java reads a JCEKS store; convert it with keytool -importkeystore -deststoretype "
        "PKCS12");
  }
  PemStore content;
  if (absl::StartsWith(bytes, "\xFE\xED\xFE\xED")) {
    ASSIGN_OR_RETURN(content, OpenJks(bytes, passwords, use));
  } else if (absl::StrContains(bytes, "-----BEGIN ")) {
    content = SplitPem(bytes);
  } else if (std::optional<PemStore> opened = OpenPkcs12(bytes, passwords.store)) {
    content = *std::move(opened);
  } else {
    return absl::PermissionDeniedError("it is not PKCS#12, JKS or PEM");
  }
  if (content.certificates.empty()) return absl::InvalidArgumentError("it holds no certificate");
  return content;
}

absl::StatusOr<TlsOptions> ReadJavaTls(const Options& java) {
  RETURN_IF_ERROR(CheckTlsVersions(java));
  // These choose among Java's implementations of the same checks.
  for (const char* key : {"ssl.keymanager.algorithm", "ssl.trustmanager.algorithm",
                          "ssl.secure.random.implementation"}) {
    java.Find(key);
  }
  // An empty value is Java's way to switch the host name check off.
  constexpr char kHostCheck[] = "ssl.endpoint.identification.algorithm";
  ASSIGN_OR_RETURN(
      const std::string host_check,
      java.Word(kHostCheck, java.Find(kHostCheck) ? "none" : "https", {"https", "none"}));
  ASSIGN_OR_RETURN(const PemStore trusted,
                   ReadStore(java.Scope("ssl.truststore."), "certificates", StoreUse::kTrust, ""));
  TlsOptions tls = {.trusted = absl::StrJoin(trusted.certificates, ""),
                    .check_host_name = host_check == "https"};
  RETURN_IF_ERROR(ReadClientCertificate(java, tls));
  return tls;
}

}  // namespace walpost
