#include <cmath>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "walpost/envelope/codec.h"
#include "walpost/envelope/time_text.h"

namespace walpost {
namespace {

// Debezium works in doubles and cuts off the fraction, so the order of the steps shows.
Parsed IntervalAsMicros(absl::string_view text, Arena&) {
  if (text == "infinity") return Value::Integer(INT64_MAX);
  if (text == "-infinity") return Value::Integer(INT64_MIN);
  const std::optional<Interval> parts = ParseInterval(text);
  if (!parts) return std::nullopt;
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const double days = real(parts->years * 12 + parts->months) * (365.25 / 12) + real(parts->days);
  const double minutes = (days * 24 + real(parts->hours)) * 60 + real(parts->minutes);
  const double micros = (minutes * 60 + real(parts->micros) / 1e6) * 1e6;
  if (std::abs(micros) >= 0x1p63) return std::nullopt;
  return Value::Integer(static_cast<int64_t>(micros));
}

Parsed IntervalAsString(absl::string_view text, Arena& arena) {
  if (text == "infinity" || text == "-infinity") return Value::Text(text);
  const std::optional<Interval> parts = ParseInterval(text);
  if (!parts) return std::nullopt;
  char iso[96];
  const int64_t micros = std::abs(parts->micros);
  int size = absl::SNPrintF(iso, sizeof(iso), "P%dY%dM%dDT%dH%dM%s%d.%06d", parts->years,
                            parts->months, parts->days, parts->hours, parts->minutes,
                            parts->micros < 0 ? "-" : "", micros / 1'000'000, micros % 1'000'000);
  while (iso[size - 1] == '0') --size;
  if (iso[size - 1] == '.') --size;
  iso[size++] = 'S';
  return Value::Text(arena.Copy(absl::string_view(iso, size)));
}

}  // namespace

Codec IntervalCodec(const TypeModes& modes) {
  if (modes.interval_as_string) {
    return {NamedSchema(Type::kString, "io.debezium.time.Interval"), IntervalAsString, "00:00:00"};
  }
  return {NamedSchema(Type::kInt64, "io.debezium.time.MicroDuration"), IntervalAsMicros,
          "00:00:00"};
}

}  // namespace walpost
