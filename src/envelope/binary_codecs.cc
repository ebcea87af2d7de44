// bytea and bit strings.
#include <openssl/evp.h>

#include <algorithm>
#include <climits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/envelope/codec.h"

namespace walpost {
namespace {

Parsed EncodeBase64(absl::string_view bytes, bool url_safe, Arena& arena) {
  char* text = arena.Allocate<char>((bytes.size() + 2) / 3 * 4 + 1).data();
  const int size = EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text),
                                   reinterpret_cast<const unsigned char*>(bytes.data()),
                                   static_cast<int>(bytes.size()));
  if (url_safe) {
    std::replace(text, text + size, '+', '-');
    std::replace(text, text + size, '/', '_');
  }
  return Value::Text(absl::string_view(text, size));
}

Codec ByteaCodec(TypeModes::Binary mode) {
  const Codec raw = RawBytesCodec(mode);
  const auto parse = [raw, mode](absl::string_view text, Arena& arena) -> Parsed {
    if (!absl::ConsumePrefix(&text, "\\x")) return std::nullopt;
    if (mode == TypeModes::Binary::kHex) return Value::Text(text);
    const std::optional<absl::string_view> bytes = DecodeHex(text, arena);
    return bytes ? raw.Parse(*bytes, arena) : std::nullopt;
  };
  return {raw.schema, parse, "\\x"};
}

// The last bit is the lowest of the first byte, and zero bytes at the end are left out.
Parsed ParseBits(absl::string_view text, Arena& arena) {
  if (text.find_first_not_of("01") != absl::string_view::npos) return std::nullopt;
  text.remove_prefix(std::min(text.find('1'), text.size()));
  const std::span<char> bytes = arena.Allocate<char>((text.size() + 7) / 8);
  std::fill(bytes.begin(), bytes.end(), 0);
  for (size_t bit = 0; bit < text.size(); ++bit) {
    if (text[text.size() - 1 - bit] == '1') bytes[bit / 8] |= static_cast<char>(1 << bit % 8);
  }
  return Value::Text({bytes.data(), bytes.size()});
}

Parsed ParseOneBit(absl::string_view text, Arena&) {
  if (text != "0" && text != "1") return std::nullopt;
  return Value::Boolean(text == "1");
}

Codec BitsCodec(int length) {
  if (length <= 1) return {{.type = Type::kBoolean}, ParseOneBit, "0"};
  Schema schema = NamedSchema(Type::kBytes, "io.debezium.data.Bits");
  schema.parameters = {{"length", absl::StrCat(length)}};
  return {std::move(schema), ParseBits, ""};
}

}  // namespace

std::optional<absl::string_view> DecodeHex(absl::string_view hex, Arena& arena) {
  if (hex.size() % 2 != 0 || !std::all_of(hex.begin(), hex.end(), absl::ascii_isxdigit)) {
    return std::nullopt;
  }
  const auto nibble = [](char digit) { return (digit & 0xf) + (digit >> 6) * 9; };
  const std::span<char> bytes = arena.Allocate<char>(hex.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<char>(nibble(hex[2 * i]) << 4 | nibble(hex[2 * i + 1]));
  }
  return absl::string_view(bytes.data(), bytes.size());
}

absl::string_view EncodeHex(absl::string_view bytes, Arena& arena) {
  constexpr char kDigits[] = "0123456789abcdef";
  const std::span<char> hex = arena.Allocate<char>(bytes.size() * 2);
  for (size_t i = 0; i < bytes.size(); ++i) {
    hex[2 * i] = kDigits[bytes[i] >> 4 & 0xf];
    hex[2 * i + 1] = kDigits[bytes[i] & 0xf];
  }
  return {hex.data(), hex.size()};
}

Codec RawBytesCodec(TypeModes::Binary mode) {
  if (mode == TypeModes::Binary::kBytes) return {{.type = Type::kBytes}};
  return {{}, [mode](absl::string_view bytes, Arena& arena) -> Parsed {
            if (mode == TypeModes::Binary::kHex) return Value::Text(EncodeHex(bytes, arena));
            return EncodeBase64(bytes, mode == TypeModes::Binary::kBase64UrlSafe, arena);
          }};
}

std::optional<Codec> BinaryCodec(RootType type, const TypeModes& modes) {
  const std::string& name = type.info->name;
  if (name == "bytea") return ByteaCodec(modes.binary);
  if (name == "bit" || name == "varbit") {
    return BitsCodec(type.modifier < 0 ? INT_MAX : type.modifier);
  }
  return std::nullopt;
}

}  // namespace walpost
