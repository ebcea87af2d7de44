#include "walpost/config/java_properties.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "rapidjson/encodings.h"
#include "rapidjson/stringbuffer.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

// Takes one line from the front of `text`, without its indentation or its end.
absl::string_view TakeLine(absl::string_view& text) {
  const absl::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  absl::ConsumePrefix(&text, "\r");
  absl::ConsumePrefix(&text, "\n");
  return absl::StripLeadingAsciiWhitespace(line);
}

// Whether the line ends in a backslash that is not itself escaped.
bool Continues(absl::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

std::optional<unsigned> TakeCodeUnit(absl::string_view& text) {
  unsigned unit = 0;
  if (text.size() < 4 ||
      std::from_chars(text.data(), text.data() + 4, unit, 16).ptr != text.data() + 4) {
    return std::nullopt;
  }
  text.remove_prefix(4);
  return unit;
}

// `text` starts after a "\u". A surrogate pair is two such escapes.
std::optional<unsigned> TakeCodePoint(absl::string_view& text) {
  const std::optional<unsigned> first = TakeCodeUnit(text);
  if (first == 0U) return std::nullopt;
  if (!first || *first < 0xD800 || *first > 0xDFFF) return first;
  const unsigned second = absl::ConsumePrefix(&text, "\\u") ? TakeCodeUnit(text).value_or(0) : 0;
  if (*first > 0xDBFF || second < 0xDC00 || second > 0xDFFF) return std::nullopt;
  return 0x10000 + ((*first - 0xD800) << 10) + (second - 0xDC00);
}

// Takes characters up to an unescaped one of `stops`, and undoes their escapes.
std::optional<std::string> TakeUnescaped(absl::string_view& text, absl::string_view stops) {
  rapidjson::StringBuffer out;
  while (!text.empty() && stops.find(text.front()) == absl::string_view::npos) {
    if (absl::ConsumePrefix(&text, "\\u")) {
      const std::optional<unsigned> code_point = TakeCodePoint(text);
      if (!code_point) return std::nullopt;
      rapidjson::UTF8<>::Encode(out, *code_point);
      continue;
    }
    const bool escaped = text.size() > 1 && absl::ConsumePrefix(&text, "\\");
    const size_t control = absl::string_view("tnrf").find(text.front());
    out.Put(escaped && control != absl::string_view::npos ? "\t\n\r\f"[control] : text.front());
    text.remove_prefix(1);
  }
  return std::string(out.GetString(), out.GetSize());
}

bool AddProperty(absl::string_view line, Properties& properties) {
  const std::optional<std::string> key = TakeUnescaped(line, "=: \t\f");
  line = absl::StripLeadingAsciiWhitespace(line);
  if (!absl::ConsumePrefix(&line, "=")) absl::ConsumePrefix(&line, ":");
  line = absl::StripLeadingAsciiWhitespace(line);
  const std::optional<std::string> value = TakeUnescaped(line, "");
  if (!key || !value) return false;
  properties[*key] = *value;
  return true;
}

}  // namespace

absl::StatusOr<Properties> ParseJavaProperties(absl::string_view text) {
  Properties properties;
  for (int number = 1; !text.empty(); ++number) {
    absl::string_view part = TakeLine(text);
    if (part.empty() || part.front() == '#' || part.front() == '!') continue;
    std::string line;
    for (; Continues(part); ++number) {
      absl::StrAppend(&line, part.substr(0, part.size() - 1));
      part = TakeLine(text);
    }
    absl::StrAppend(&line, part);
    if (!AddProperty(line, properties)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "line ", number, " has a malformed \\u escape; write a backslash itself as \\\\"));
    }
  }
  return properties;
}

absl::StatusOr<Properties> ReadJavaProperties(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  absl::StatusOr<Properties> properties = ParseJavaProperties(text);
  if (!properties.ok()) return Annotate(properties.status(), path);
  return properties;
}

}  // namespace walpost
