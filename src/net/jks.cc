// Java's own store format: a list of entries, then a digest of them under the store's password.
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/byte_reader.h"
#include "walpost/net/java_stores.h"
#include "walpost/text/java_string.h"

namespace walpost {
namespace {

constexpr size_t kSha1Bytes = 20;
constexpr uint32_t kKeyEntry = 1;
constexpr uint32_t kCertificateEntry = 2;

std::string Sha1(absl::string_view bytes) {
  std::string digest(kSha1Bytes, '\0');
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
             EVP_sha1(), nullptr);
  return digest;
}

std::string BigEndianUtf16(absl::string_view text) {
  std::string bytes;
  ForEachUtf16Unit(text, [&](char16_t unit) {
    bytes += {static_cast<char>(unit >> 8), static_cast<char>(unit & 0xFF)};
  });
  return bytes;
}

// `info` is an EncryptedPrivateKeyInfo. Its data is a salt, the PKCS#8 key XORed with a chain of
// digests that starts from that salt, and a digest of the key.
std::optional<std::string> UnsealKey(absl::string_view info, absl::string_view password) {
  const auto* der = reinterpret_cast<const unsigned char*>(info.data());
  const std::unique_ptr<X509_SIG, decltype(&X509_SIG_free)> parsed(
      d2i_X509_SIG(nullptr, &der, static_cast<int64_t>(info.size())), X509_SIG_free);
  ERR_clear_error();
  if (!parsed) return std::nullopt;
  const ASN1_OCTET_STRING* octets = nullptr;
  X509_SIG_get0(parsed.get(), nullptr, &octets);
  const absl::string_view sealed(reinterpret_cast<const char*>(ASN1_STRING_get0_data(octets)),
                                 ASN1_STRING_length(octets));
  if (sealed.size() <= 2 * kSha1Bytes) return std::nullopt;
  const std::string secret = BigEndianUtf16(password);
  std::string pad(sealed.substr(0, kSha1Bytes));
  std::string key(sealed.substr(kSha1Bytes, sealed.size() - 2 * kSha1Bytes));
  for (size_t i = 0; i < key.size(); ++i) {
    if (i % kSha1Bytes == 0) pad = Sha1(absl::StrCat(secret, pad));
    key[i] ^= pad[i % kSha1Bytes];
  }
  if (Sha1(secret + key) != sealed.substr(sealed.size() - kSha1Bytes)) return std::nullopt;
  return key;
}

}  // namespace

absl::StatusOr<PemStore> OpenJks(const std::string& bytes, const StorePasswords& passwords,
                                 StoreUse use) {
  const absl::Status damaged = absl::InvalidArgumentError("it is a damaged JKS store");
  ByteReader in(bytes);
  in.ReadU32();
  if (in.ReadU32() != 2) return damaged;
  PemStore store;
  absl::string_view sealed_key;
  for (uint32_t entries = in.ReadU32(); entries > 0; --entries) {
    const uint32_t tag = in.ReadU32();
    if (tag != kKeyEntry && tag != kCertificateEntry) return damaged;
    in.ReadBytes(in.ReadU16());  // Its alias.
    in.ReadU64();                // When it was added.
    const absl::string_view key = tag == kKeyEntry ? in.ReadSizedBytes() : "";
    std::vector<std::string> chain;
    for (uint32_t left = tag == kKeyEntry ? in.ReadU32() : 1; left > 0 && !in.overrun(); --left) {
      in.ReadBytes(in.ReadU16());  // "X.509".
      chain.push_back(PemBlock("CERTIFICATE", absl::Base64Escape(in.ReadSizedBytes())));
    }
    if (use == StoreUse::kTrust && !chain.empty()) {
      store.certificates.push_back(chain.front());
    } else if (use == StoreUse::kKey && sealed_key.empty()) {
      sealed_key = key;
      store.certificates = chain;
    }
  }
  const absl::string_view content(bytes.data(), bytes.size() - in.remaining_bytes());
  const absl::string_view digest = in.ReadBytes(kSha1Bytes);
  if (in.overrun()) return damaged;
  // As in Java, a store can be read unchecked without its password.
  if (!passwords.store.empty() &&
      digest != Sha1(absl::StrCat(BigEndianUtf16(passwords.store), "Mighty Aphrodite", content))) {
    return absl::PermissionDeniedError("it is a damaged JKS store");
  }
  if (sealed_key.empty()) return store;
  const std::optional<std::string> key =
      UnsealKey(sealed_key, passwords.key.empty() ? passwords.store : passwords.key);
  if (!key) {
    return absl::InvalidArgumentError(
        "its key has another password; give that as `ssl.key.password`");
  }
  store.key = PemBlock("PRIVATE KEY", absl::Base64Escape(*key));
  return store;
}

}  // namespace walpost
