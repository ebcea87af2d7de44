// Numbers as Java prints them, and decimals as Kafka Connect holds them.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"

namespace walpost {

// Double.toString and Float.toString: "1.0", "1.0E7", "NaN", "-Infinity".
void AppendJavaDouble(double value, std::string& out);
void AppendJavaFloat(float value, std::string& out);

// `unscaled` is big-endian two's complement, and the number is `unscaled` / 10^`scale`.
// BigDecimal.toString: "12.50", "1E-7", "1.2E+3".
void AppendJavaDecimal(absl::string_view unscaled, int scale, std::string& out);
// BigDecimal.toPlainString: "12.50", "0.0000001", "1200".
void AppendPlainDecimal(absl::string_view unscaled, int scale, std::string& out);

struct Decimal {
  absl::string_view unscaled;  // Of minimal length, and never empty.
  int scale = 0;
};

// Reads an optional sign and digits with an optional point. The result has the scale `scale`,
// rounded half up if need be, or with none given the least scale that is exact and not negative.
// Its bytes live in `arena`.
std::optional<Decimal> ParseDecimal(absl::string_view text, std::optional<int> scale, Arena& arena);

}  // namespace walpost
