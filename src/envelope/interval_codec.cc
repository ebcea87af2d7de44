#include <cstdlib>

#include "absl/strings/str_format.h"
#include "walpost/envelope/codec.h"
#include "walpost/envelope/scanner.h"

namespace walpost {
namespace {

// The parts of the clock share one sign.
struct Interval {
  int64_t years = 0;
  int64_t months = 0;
  int64_t days = 0;
  int64_t hours = 0;
  int64_t minutes = 0;
  int64_t micros = 0;
};

// Reads text such as "1 year -2 mons +3 days -04:05:06.7".
std::optional<Interval> ParseInterval(absl::string_view text) {
  Interval interval;
  Scanner in(text);
  do {
    const int sign = !in.Take("+") && in.Take("-") ? -1 : 1;
    const int64_t count = sign * in.Natural(UINT32_MAX);
    if (in.Take(" year")) {
      interval.years = count;
    } else if (in.Take(" mon")) {
      interval.months = count;
    } else if (in.Take(" day")) {
      interval.days = count;
    } else {
      interval.hours = count;
      in.Expect(":");
      interval.minutes = sign * in.Natural(59);
      in.Expect(":");
      const int64_t seconds = in.Natural(59);
      interval.micros = sign * (seconds * 1'000'000 + in.Fraction());
    }
    in.Take("s");
  } while (in.Take(" "));
  if (!in.Finished()) return std::nullopt;
  return interval;
}

// Debezium works in doubles and cuts off the fraction, so the order of the steps shows.
Parsed IntervalAsMicros(absl::string_view text, Arena&) {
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
