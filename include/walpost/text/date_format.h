// Patterns of java.text.SimpleDateFormat, in UTC and in US English. As there, days before
// 15 October 1582 are those of the Julian calendar.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/text/text_writer.h"

namespace walpost {

inline constexpr int64_t kDayMs = 86'400'000;

// Division that rounds down, so that the remainder of a time before 1970 is not negative.
constexpr int64_t FloorDivide(int64_t number, int64_t divisor) {
  return number / divisor - (number % divisor < 0 ? 1 : 0);
}
constexpr int64_t FloorRemainder(int64_t number, int64_t divisor) {
  return (number % divisor + divisor) % divisor;
}

// Appends a number that is not negative, with leading zeros up to `digits`.
void AppendPadded(int64_t number, int digits, TextWriter& out);

class DateFormat {
 public:
  // A run of one letter, or else literal text.
  struct Piece {
    char letter = 0;
    int count = 0;
    std::string literal;
  };

  static absl::StatusOr<DateFormat> Compile(absl::string_view pattern);

  void Append(int64_t time_ms, TextWriter& out) const;

  // Why Parse() cannot use this pattern: it counts weeks, or has a year of two digits, whose
  // century Java takes from today's date.
  absl::Status CheckParsable() const;
  // As lenient as Java: a field out of its range carries over, and trailing text is ignored. A zone
  // is an offset, UTC or GMT.
  std::optional<int64_t> Parse(absl::string_view text) const;

 private:
  std::vector<Piece> pieces_;
};

// A Date, Time or Timestamp as Connect makes text of it, which goes by the instant and not by the
// schema: a time on the first day of 1970 or before, a date at midnight, and otherwise both.
void AppendConnectDate(int64_t time_ms, TextWriter& out);

}  // namespace walpost
