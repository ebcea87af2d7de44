#include "walpost/text/encoding.h"

#include <iconv.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace walpost {
namespace {

// EUC-JP-MS is the variant that has the vendors' extensions, as PostgreSQL's EUC_JP does.
constexpr std::pair<absl::string_view, const char*> kIconvNames[] = {
    {"LATIN1", "ISO-8859-1"},     {"LATIN2", "ISO-8859-2"},     {"LATIN3", "ISO-8859-3"},
    {"LATIN4", "ISO-8859-4"},     {"LATIN5", "ISO-8859-9"},     {"LATIN6", "ISO-8859-10"},
    {"LATIN7", "ISO-8859-13"},    {"LATIN8", "ISO-8859-14"},    {"LATIN9", "ISO-8859-15"},
    {"LATIN10", "ISO-8859-16"},   {"ISO_8859_5", "ISO-8859-5"}, {"ISO_8859_6", "ISO-8859-6"},
    {"ISO_8859_7", "ISO-8859-7"}, {"ISO_8859_8", "ISO-8859-8"}, {"KOI8R", "KOI8-R"},
    {"KOI8U", "KOI8-U"},          {"EUC_CN", "EUC-CN"},         {"EUC_JP", "EUC-JP-MS"},
    {"EUC_KR", "EUC-KR"},         {"EUC_TW", "EUC-TW"},         {"EUC_JIS_2004", "EUC-JISX0213"}};

std::optional<std::string> IconvName(absl::string_view encoding) {
  for (const auto& [name, iconv_name] : kIconvNames) {
    if (encoding == name) return iconv_name;
  }
  if (absl::ConsumePrefix(&encoding, "WIN")) return absl::StrCat("CP", encoding);
  return std::nullopt;
}

bool IsAscii(absl::string_view bytes) {
  unsigned char all = 0;
  for (const unsigned char byte : bytes) all |= byte;
  return all < 0x80;
}

}  // namespace

bool IsUtf8(absl::string_view bytes) {
  if (IsAscii(bytes)) return true;
  rapidjson::MemoryStream rest(bytes.data(), bytes.size());
  for (unsigned code_point = 0; rest.Tell() < bytes.size();) {
    if (!rapidjson::UTF8<>::Decode(rest, &code_point)) return false;
  }
  return true;
}

std::optional<std::string> ToUtf8(absl::string_view encoding, absl::string_view bytes) {
  if (IsAscii(bytes)) return std::string(bytes);
  Arena arena;
  const std::optional<absl::string_view> text = Utf8Converter(encoding).Convert(bytes, arena);
  if (!text) return std::nullopt;
  return std::string(*text);
}

Utf8Converter::Utf8Converter(absl::string_view encoding)
    : is_utf8_(encoding == "UTF8" || encoding == "SQL_ASCII"),
      // For these two, iconv joins a letter and the accent after it into one character, and
      // PostgreSQL does not.
      byte_by_byte_(encoding == "WIN1255" || encoding == "WIN1258") {
  const std::optional<std::string> name = IconvName(encoding);
  if (!name) return;
  iconv_t handle = iconv_open("UTF-8", name->c_str());
  if (reinterpret_cast<intptr_t>(handle) != -1) iconv_.reset(handle, iconv_close);
}

std::optional<absl::string_view> Utf8Converter::Convert(absl::string_view bytes,
                                                        Arena& arena) const {
  if (is_utf8_) return IsUtf8(bytes) ? std::optional(bytes) : std::nullopt;
  if (IsAscii(bytes)) return bytes;  // Every server encoding extends ASCII.
  if (iconv_ == nullptr) return std::nullopt;

  size_t room_bytes = 3 * bytes.size();  // As for the euro sign, one byte in WIN1252.
  char* const start = arena.Allocate<char>(room_bytes).data();
  char* out = start;
  char* in = const_cast<char*>(bytes.data());
  while (in != bytes.data() + bytes.size()) {
    size_t size_bytes = byte_by_byte_ ? 1 : bytes.size();
    const size_t inexact = iconv(iconv_.get(), &in, &size_bytes, &out, &room_bytes);
    const size_t flushed = iconv(iconv_.get(), nullptr, nullptr, &out, &room_bytes);
    if (inexact != 0 || flushed != 0) return std::nullopt;
  }
  return absl::string_view(start, out - start);
}

}  // namespace walpost
