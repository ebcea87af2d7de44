#pragma once

#include <charconv>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace walpost {

// Reads a cell's text from left to right. A step that fails gives zero and spoils the scan, so a
// parser asks once, at the end, whether all went well.
class Scanner {
 public:
  explicit Scanner(absl::string_view text) : rest_(text) {}

  // Whether all the text was read without a fault.
  bool Finished() const { return ok_ && rest_.empty(); }
  bool More() const { return ok_ && !rest_.empty(); }
  absl::string_view rest() const { return rest_; }

  bool Take(absl::string_view word) { return ok_ && absl::ConsumePrefix(&rest_, word); }
  void Expect(absl::string_view word) { Require(Take(word)); }
  void Require(bool condition) { ok_ = ok_ && condition; }

  absl::string_view Advance(size_t size) {
    const absl::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // An integer, or a real number that may be NaN or infinite.
  template <typename T>
  T Number() {
    T value{};
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    Require(error == std::errc());
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  // Digits with no sign.
  int64_t Natural(uint32_t max) {
    const auto value = Number<uint32_t>();
    Require(value <= max);
    return ok_ ? value : 0;
  }

  // The microseconds in an optional point with up to six digits.
  int64_t Fraction() {
    if (!Take(".")) return 0;
    int64_t micros = 0;
    for (int64_t unit = 100'000; unit > 0 && More() && absl::ascii_isdigit(rest_[0]); unit /= 10) {
      micros += (Advance(1)[0] - '0') * unit;
    }
    return micros;
  }

 private:
  absl::string_view rest_;
  bool ok_ = true;
};

}  // namespace walpost
