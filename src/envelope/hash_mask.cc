#include <openssl/evp.h>

#include <memory>

#include "walpost/base/status.h"
#include "walpost/envelope/codec.h"
#include "walpost/envelope/column_rules.h"
#include "walpost/text/java_string.h"

namespace walpost {
namespace {

// The stream's magic number, a tag, a length, and the text in Java's modified UTF-8.
absl::string_view SerialiseJavaString(absl::string_view text, Arena& arena) {
  constexpr size_t kLongestHeader = 13;
  char* const body = arena.Allocate<char>(kLongestHeader + 3 * text.size()).data() + kLongestHeader;
  char* end = body;
  ForEachUtf16Unit(text, [&end](char16_t unit) {
    const int trailing = unit >= 0x800 ? 2 : unit >= 0x80 || unit == 0 ? 1 : 0;
    *end++ = static_cast<char>((trailing == 0 ? 0 : 0xff80 >> trailing) | unit >> (6 * trailing));
    for (int i = trailing; i-- > 0;) *end++ = static_cast<char>(0x80 | (unit >> (6 * i) & 0x3f));
  });
  const uint64_t size = end - body;
  const bool is_long = size > 0xffff;
  char* start = body;
  for (int i = 0; i < (is_long ? 8 : 2); ++i) *--start = static_cast<char>(size >> (8 * i));
  *--start = is_long ? '\x7c' : '\x74';
  start -= 4;
  std::copy_n("\xac\xed\x00\x05", 4, start);
  return {start, static_cast<size_t>(end - start)};
}

}  // namespace

Rewrite HashMask(absl::string_view algorithm, std::string salt, bool serialised) {
  const std::shared_ptr<EVP_MD> digest(
      EVP_MD_fetch(nullptr, std::string(algorithm).c_str(), nullptr), EVP_MD_free);
  if (digest == nullptr) return nullptr;
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  return [digest, context, salt = std::move(salt), serialised](Value value, Arena& arena) {
    if (value.is_null()) return value;
    const absl::string_view bytes =
        serialised ? SerialiseJavaString(value.text(), arena) : value.text();
    unsigned char hash[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    CHECK(EVP_DigestInit_ex2(context.get(), digest.get(), nullptr) == 1 &&
          EVP_DigestUpdate(context.get(), salt.data(), salt.size()) == 1 &&
          EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()) == 1 &&
          EVP_DigestFinal_ex(context.get(), hash, &size) == 1);
    return Value::Text(EncodeHex({reinterpret_cast<const char*>(hash), size}, arena));
  };
}

}  // namespace walpost
