#include "walpost/base/units.h"

#include <cmath>
#include <initializer_list>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace walpost {
namespace {

struct Unit {
  const char* spellings;  // Separated by commas.
  double factor;
};

std::optional<double> ParseQuantity(absl::string_view text, std::initializer_list<Unit> units) {
  constexpr double kLargest = 0x1p62;
  text = absl::StripAsciiWhitespace(text);
  const absl::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string word =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(text.substr(digits.size())));
  double number = 0;
  if (!absl::SimpleAtod(digits, &number)) return std::nullopt;
  for (const auto& [spellings, factor] : units) {
    if (absl::c_linear_search(absl::StrSplit(spellings, ','), word) && number * factor < kLargest)
      return number * factor;
  }
  return std::nullopt;
}

}  // namespace

std::string FormatSize(double bytes) {
  if (std::abs(bytes) < 1023.5) return absl::StrFormat("%.0f B", bytes);
  const char* prefix = "KMGTPE";
  for (bytes /= 1024; std::abs(bytes) >= 1023.95 && prefix[1] != '\0'; bytes /= 1024) ++prefix;
  return absl::StrFormat("%.1f %ciB", bytes, *prefix);
}

std::string FormatTimeSpan(absl::Duration duration) {
  const int64_t seconds = absl::ToInt64Seconds(duration);
  const int64_t minutes = seconds / 60;
  const int64_t hours = minutes / 60;
  if (hours >= 24) return absl::StrFormat("%dd %dh", hours / 24, hours % 24);
  if (hours > 0) return absl::StrFormat("%dh %dm", hours, minutes % 60);
  if (minutes > 0) return absl::StrFormat("%dm %ds", minutes, seconds % 60);
  return absl::StrFormat("%ds", seconds);
}

std::optional<int64_t> ParseSize(absl::string_view text) {
  const std::optional<double> bytes = ParseQuantity(text, {{",b", 1},
                                                           {"k,kb,ki,kib", 0x1p10},
                                                           {"m,mb,mi,mib", 0x1p20},
                                                           {"g,gb,gi,gib", 0x1p30},
                                                           {"t,tb,ti,tib", 0x1p40}});
  return bytes ? std::optional<int64_t>(std::llround(*bytes)) : std::nullopt;
}

std::optional<absl::Duration> ParseDuration(absl::string_view text) {
  const std::optional<double> ms =
      ParseQuantity(text, {{"ms", 1}, {",s", 1e3}, {"m,min", 60e3}, {"h", 3600e3}, {"d", 86400e3}});
  return ms ? std::optional(absl::Milliseconds(*ms)) : std::nullopt;
}

std::string FormatUtc(int64_t time_us) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%SZ", absl::FromUnixMicros(time_us),
                          absl::UTCTimeZone());
}

}  // namespace walpost
