#include "walpost/text/name_adjustment.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "walpost/text/java_string.h"

namespace walpost {

std::string AdjustName(absl::string_view name, NameAdjustment mode, bool keep_dots) {
  if (mode == NameAdjustment::kNone) return std::string(name);
  std::string adjusted;
  ForEachUtf16Unit(name, [&](char16_t unit) {
    const char letter = unit < 128 ? static_cast<char>(unit) : '\0';
    const bool fits_later = absl::ascii_isdigit(letter) || (keep_dots && letter == '.');
    if (absl::ascii_isalpha(letter) || (fits_later && !adjusted.empty())) {
      adjusted += letter;
    } else if (mode == NameAdjustment::kAvroUnicode) {
      absl::StrAppend(&adjusted, unit <= 0xff ? "_u00" : "_u", absl::Hex(static_cast<int>(unit)));
    } else {
      adjusted += '_';
      if (absl::ascii_isdigit(letter)) adjusted += letter;
    }
  });
  return adjusted;
}

}  // namespace walpost
