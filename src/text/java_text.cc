#include "walpost/text/java_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace walpost {
namespace {

// Rewrites the digits at the end of `out`, from `start`, as digits / 10^scale.
void PlacePoint(size_t start, int scale, std::string& out) {
  const int count = static_cast<int>(out.size() - start);
  if (scale <= 0) {
    out.append(-scale, '0');
  } else if (count > scale) {
    out.insert(out.size() - scale, 1, '.');
  } else {
    out.insert(start, scale - count + 2, '0');
    out[start + 1] = '.';
  }
}

template <typename Real>
void AppendJavaReal(Real value, std::string& out) {
  if (std::isnan(value)) return absl::StrAppend(&out, "NaN");
  if (std::signbit(value)) out += '-';
  value = std::abs(value);
  if (std::isinf(value)) return absl::StrAppend(&out, "Infinity");

  char text[32];
  char* end = std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr;
  // Java takes the closest number of at least two digits, which shows in 4.9E-324.
  if (text[1] != '.') {
    end = std::to_chars(text, std::end(text), value, std::chars_format::scientific, 1).ptr;
  }
  char* mark = std::find(text, end, 'e');
  int exponent = 0;
  std::from_chars(mark + (mark[1] == '+' ? 2 : 1), end, exponent);
  if (exponent < -3 || exponent >= 7) {
    return absl::StrAppend(&out, absl::string_view(text, mark - text), "E", exponent);
  }
  const absl::string_view fraction =
      absl::StripSuffix(absl::string_view(text + 2, mark - text - 2), "0");
  const size_t start = out.size();
  out += text[0];
  absl::StrAppend(&out, fraction);
  const int scale = static_cast<int>(fraction.size()) - exponent;
  PlacePoint(start, scale, out);
  if (scale <= 0) out += ".0";
}

constexpr uint32_t kNineDigits = 1'000'000'000;

// Appends the sign and the digits, and returns where the digits start.
size_t AppendUnscaled(absl::string_view bytes, std::string& out) {
  const bool negative = !bytes.empty() && static_cast<int8_t>(bytes[0]) < 0;
  if (negative) out += '-';

  absl::InlinedVector<uint32_t, 16> groups = {0};  // Of nine digits, the least first.
  const auto multiply_add = [&groups](uint64_t factor, uint64_t carry) {
    for (uint32_t& group : groups) {
      carry += group * factor;
      group = carry % kNineDigits;
      carry /= kNineDigits;
    }
    for (; carry != 0; carry /= kNineDigits) groups.push_back(carry % kNineDigits);
  };
  for (; !bytes.empty(); bytes.remove_prefix(std::min<size_t>(4, bytes.size()))) {
    const absl::string_view chunk = bytes.substr(0, 4);
    uint64_t word = 0;
    for (const char byte : chunk) word = word << 8 | static_cast<uint8_t>(negative ? ~byte : byte);
    multiply_add(uint64_t{1} << (8 * chunk.size()), word);
  }
  if (negative) multiply_add(1, 1);

  const size_t start = out.size();
  absl::StrAppend(&out, groups.back());
  for (size_t i = groups.size() - 1; i-- > 0;) {
    absl::StrAppend(&out, absl::Dec(groups[i], absl::kZeroPad9));
  }
  return start;
}

// A non-negative integer that grows within the words it was given, the least first.
class Magnitude {
 public:
  explicit Magnitude(std::span<uint32_t> words) : words_(words) {}

  void AppendDigit(int digit) {
    pending_ = pending_ * 10 + digit;
    factor_ *= 10;
    if (factor_ == kNineDigits) Flush();
  }

  absl::string_view Finish(bool round_up, bool negative, Arena& arena) {
    pending_ += round_up ? 1 : 0;
    Flush();
    const std::span<char> bytes = arena.Allocate<char>(used_ * 4 + 1);
    unsigned carry = negative ? 1 : 0;
    for (size_t i = 0; i < bytes.size(); ++i) {
      const uint8_t byte = i / 4 < used_ ? words_[i / 4] >> (8 * (i % 4)) : 0;
      carry += static_cast<uint8_t>(negative ? ~byte : byte);
      bytes[bytes.size() - 1 - i] = static_cast<char>(carry);
      carry >>= 8;
    }
    absl::string_view result(bytes.data(), bytes.size());
    const auto sign_of = [](char byte) { return static_cast<int8_t>(byte) < 0 ? '\xff' : '\0'; };
    while (result.size() > 1 && result[0] == sign_of(result[1])) result.remove_prefix(1);
    return result;
  }

 private:
  void Flush() {
    uint64_t carry = pending_;
    for (uint32_t& word : words_.first(used_)) {
      carry += word * factor_;
      word = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
    if (carry != 0) words_[used_++] = static_cast<uint32_t>(carry);
    pending_ = 0;
    factor_ = 1;
  }

  std::span<uint32_t> words_;
  size_t used_ = 0;
  uint64_t pending_ = 0;
  uint64_t factor_ = 1;
};

bool AllDigits(absl::string_view text) {
  return std::all_of(text.begin(), text.end(), absl::ascii_isdigit);
}

}  // namespace

void AppendJavaDouble(double value, std::string& out) { AppendJavaReal(value, out); }

void AppendJavaFloat(float value, std::string& out) { AppendJavaReal(value, out); }

void AppendJavaDecimal(absl::string_view unscaled, int scale, std::string& out) {
  const size_t start = AppendUnscaled(unscaled, out);
  const int count = static_cast<int>(out.size() - start);
  const int exponent = count - 1 - scale;
  if (scale >= 0 && exponent >= -6) return PlacePoint(start, scale, out);
  PlacePoint(start, count - 1, out);
  absl::StrAppend(&out, exponent < 0 ? "E" : "E+", exponent);
}

void AppendPlainDecimal(absl::string_view unscaled, int scale, std::string& out) {
  const size_t start = AppendUnscaled(unscaled, out);
  if (scale > 0 || out[start] != '0') PlacePoint(start, scale, out);
}

std::optional<Decimal> ParseDecimal(absl::string_view text, std::optional<int> scale,
                                    Arena& arena) {
  const bool negative = absl::ConsumePrefix(&text, "-");
  if (!negative) absl::ConsumePrefix(&text, "+");
  const absl::string_view whole = text.substr(0, text.find('.'));
  const absl::string_view fraction = absl::ClippedSubstr(text, whole.size() + 1);
  if ((whole.empty() && fraction.empty()) || !AllDigits(whole) || !AllDigits(fraction)) {
    return std::nullopt;
  }
  if (!scale) scale = static_cast<int>(fraction.find_last_not_of('0') + 1);

  const auto digit = [&](size_t i) {
    if (i < whole.size()) return whole[i] - '0';
    return i - whole.size() < fraction.size() ? fraction[i - whole.size()] - '0' : 0;
  };
  const int64_t count = static_cast<int64_t>(whole.size()) + *scale;
  Magnitude magnitude(arena.Allocate<uint32_t>(std::max<int64_t>(count, 0) / 9 + 2));
  for (int64_t i = 0; i < count; ++i) magnitude.AppendDigit(digit(i));
  return Decimal{magnitude.Finish(count >= 0 && digit(count) >= 5, negative, arena), *scale};
}

}  // namespace walpost
