#include "walpost/ops/key_cells.h"

#include <cstdlib>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "walpost/text/java_text.h"
#include "walpost/text/json_text.h"

namespace walpost {
namespace {

std::string TimeCellText(int64_t count, const std::string& type, const std::string& schema_name) {
  const absl::Duration unit = type == "date"                            ? absl::Hours(24)
                              : absl::StrContains(schema_name, "Nano")  ? absl::Nanoseconds(1)
                              : absl::StrContains(schema_name, "Micro") ? absl::Microseconds(1)
                                                                        : absl::Milliseconds(1);
  const char* format = type == "date"   ? "%E4Y-%m-%d"
                       : type == "time" ? "%H:%M:%E*S"
                                        : "%E4Y-%m-%d %H:%M:%E*S";
  return absl::FormatTime(format, absl::UnixEpoch() + count * unit, absl::UTCTimeZone());
}

std::string DecimalCellText(absl::string_view base64, int scale) {
  std::string unscaled;
  std::string text;
  constexpr int kLargestScale = 16383;
  if (absl::Base64Unescape(base64, &unscaled) && !unscaled.empty() &&
      std::abs(scale) <= kLargestScale)
    AppendPlainDecimal(unscaled, scale, text);
  return text;
}

}  // namespace

std::string GuessCellText(const JsonNode& member, const Column& column, const TypeModes& modes) {
  const RootType root = RootType::Of(column);
  const std::string& type = root.info->name;
  const std::optional<Codec> codec = FindCodec(root, modes);
  Arena arena;
  const bool is_quoted = member.text.size() >= 2 && member.text.front() == '"';
  std::string text(is_quoted ? UnescapeJson(member.inside(), arena) : member.text);
  if (!codec) return text;
  if (type == "bool") return text == "true" ? "t" : "f";
  if (type == "date" || absl::StartsWith(type, "time")) {
    if (int64_t count = 0; absl::SimpleAtoi(text, &count))
      return TimeCellText(count, type, codec->schema.name);
    if (type == "date") return text.substr(0, text.find('Z'));
    return absl::StrReplaceAll(text, {{"T", " "}, {"Z", absl::EndsWith(type, "tz") ? "+00" : ""}});
  }
  if (const std::optional<int> scale = codec->schema.DecimalScale(); scale && is_quoted)
    return DecimalCellText(text, *scale);
  if (int scale = 0; type == "numeric" && member.child_count == 2 &&
                     member.first_child->next->type == Type::kString &&
                     absl::SimpleAtoi(member.first_child->text, &scale))
    return DecimalCellText(member.first_child->next->inside(), scale);
  if (type != "bytea") return text;
  if (modes.binary == TypeModes::Binary::kHex) return "\\x" + text;
  std::string bytes;
  if (!absl::Base64Unescape(text, &bytes)) absl::WebSafeBase64Unescape(text, &bytes);
  return absl::StrCat("\\x", absl::BytesToHexString(bytes));
}

}  // namespace walpost
