// Dates, times and timestamps, with and without a zone.
#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "walpost/envelope/codec.h"
#include "walpost/envelope/time_text.h"

namespace walpost {
namespace {

using TimeMode = TypeModes::Time;

constexpr Moment AtMillis(int64_t millis) {
  return Moment::Of(millis / (kDayUs / 1000), millis % (kDayUs / 1000) * 1000);
}

// What Debezium takes the infinities for.
constexpr Moment kLatestMoment = AtMillis(9'223'372'036'825'200'000);
constexpr Moment kEarliestMoment = AtMillis(-9'223'372'036'832'400'000);
constexpr int64_t kLatestDay = 2'146'033'979;
constexpr int64_t kEarliestDay = -2'147'472'691;

// What it invents for a missing timestamptz, whatever the column's precision.
constexpr char kZonedEpoch[] = "1970-01-01T00:00:00Z";

// Writes ISO 8601 in UTC as java.time does.
class IsoText {
 public:
  explicit IsoText(Arena& arena) : start_(arena.Allocate<char>(48).data()), end_(start_) {}

  IsoText& Date(int64_t day) {
    const absl::CivilDay date = kEpochDay + day;
    if (date.year() < 0 || date.year() > 9999) *end_++ = date.year() < 0 ? '-' : '+';
    const int64_t year = std::abs(date.year());
    if (year > 9999) {
      end_ = std::to_chars(end_, end_ + 12, year).ptr;
    } else {
      Digits(year, 4);
    }
    return Put('-').Digits(date.month(), 2).Put('-').Digits(date.day(), 2);
  }

  // With `places` zero, the fraction has as many digits as it needs.
  IsoText& Clock(int64_t micros, int places) {
    const int64_t seconds = micros / kSecondUs;
    Digits(seconds / 3600, 2).Put(':').Digits(seconds / 60 % 60, 2).Put(':');
    Digits(seconds % 60, 2);
    if (places == 0 && micros % kSecondUs == 0) return *this;
    Put('.').Digits(micros % kSecondUs, 6);
    if (places > 0) end_ -= 6 - places;
    while (places == 0 && end_[-1] == '0') --end_;
    return *this;
  }

  IsoText& DateTime(Moment moment, int places) {
    return Date(moment.day).Put('T').Clock(moment.micros, places);
  }

  Value Finish() {
    Put('Z');
    return Value::Text(absl::string_view(start_, end_ - start_));
  }

 private:
  IsoText& Put(char letter) {
    *end_++ = letter;
    return *this;
  }
  IsoText& Digits(int64_t value, int width) {
    for (int i = width; i-- > 0; value /= 10) end_[i] = static_cast<char>('0' + value % 10);
    end_ += width;
    return *this;
  }

  char* start_;
  char* end_;
};

// Units in one second. Debezium's schema names start with the unit's prefix.
enum class TimeUnit : int64_t { kMilli = 1'000, kMicro = 1'000'000, kNano = 1'000'000'000 };

TimeUnit ChooseUnit(TimeMode mode, int places) {
  if (mode == TimeMode::kNanoseconds) return TimeUnit::kNano;
  if (mode == TimeMode::kMicroseconds) return TimeUnit::kMicro;
  return mode == TimeMode::kConnect || places <= 3 ? TimeUnit::kMilli : TimeUnit::kMicro;
}

std::string TimeSchemaName(TimeUnit unit, absl::string_view noun) {
  const char* prefix = unit == TimeUnit::kNano ? "Nano" : unit == TimeUnit::kMicro ? "Micro" : "";
  return absl::StrCat("io.debezium.time.", prefix, noun);
}

Parsed CountUnits(Moment moment, TimeUnit unit) {
  const auto per_second = static_cast<int64_t>(unit);
  const int64_t within_day = moment.micros * 1000 / (1'000'000'000 / per_second);
  const __int128_t count = __int128_t{moment.day} * 86'400 * per_second + within_day;
  if (count != static_cast<int64_t>(count)) return std::nullopt;
  return Value::Integer(static_cast<int64_t>(count));
}

Codec DateCodec(TimeMode mode) {
  const bool iso = mode == TimeMode::kIsoString;
  const auto parse = [iso](absl::string_view text, Arena& arena) -> Parsed {
    const std::optional<Moment> moment = text == "infinity"    ? Moment{kLatestDay}
                                         : text == "-infinity" ? Moment{kEarliestDay}
                                                               : ParseMoment(text);
    if (!moment) return std::nullopt;
    return iso ? IsoText(arena).Date(moment->day).Finish() : Value::Integer(moment->day);
  };
  const char* name = mode == TimeMode::kConnect ? kDateName : "io.debezium.time.Date";
  return {iso ? NamedSchema(Type::kString, "io.debezium.time.IsoDate")
              : NamedSchema(Type::kInt32, name),
          parse, "1970-01-01"};
}

Codec ClockCodec(TimeMode mode, int places) {
  const bool iso = mode == TimeMode::kIsoString;
  const TimeUnit unit = ChooseUnit(mode, mode == TimeMode::kAdaptiveTimeMicroseconds ? 6 : places);
  const auto parse = [iso, unit](absl::string_view text, Arena& arena) -> Parsed {
    const std::optional<TimeOfDay> time = ParseTimeOfDay(text);
    if (!time) return std::nullopt;
    const int64_t micros = time->micros;
    return iso ? IsoText(arena).Clock(micros % kDayUs, 0).Finish() : CountUnits({0, micros}, unit);
  };
  const std::string name = mode == TimeMode::kConnect ? kTimeName : TimeSchemaName(unit, "Time");
  return {iso ? NamedSchema(Type::kString, "io.debezium.time.IsoTime")
              : NamedSchema(unit == TimeUnit::kMilli ? Type::kInt32 : Type::kInt64, name),
          parse, "00:00:00"};
}

Codec TimestampCodec(TimeMode mode, int places) {
  const bool iso = mode == TimeMode::kIsoString;
  const TimeUnit unit = ChooseUnit(mode, places);
  const auto parse = [iso, unit](absl::string_view text, Arena& arena) -> Parsed {
    const bool latest = text == "infinity";
    const bool infinite = latest || text == "-infinity";
    if (infinite && !iso && unit != TimeUnit::kMilli)
      return Value::Integer(latest ? INT64_MAX : INT64_MIN);
    const std::optional<Moment> moment =
        infinite ? (latest ? kLatestMoment : kEarliestMoment) : ParseMoment(text);
    if (!moment) return std::nullopt;
    return iso ? IsoText(arena).DateTime(*moment, 0).Finish() : CountUnits(*moment, unit);
  };
  const std::string name =
      mode == TimeMode::kConnect ? kTimestampName : TimeSchemaName(unit, "Timestamp");
  return {iso ? NamedSchema(Type::kString, "io.debezium.time.IsoTimestamp")
              : NamedSchema(Type::kInt64, name),
          parse, "1970-01-01 00:00:00"};
}

Codec ZonedTimestampCodec(int places) {
  const auto parse = [places](absl::string_view text, Arena& arena) -> Parsed {
    if (text == "infinity" || text == "-infinity" || text == kZonedEpoch) return Value::Text(text);
    const std::optional<Moment> moment = ParseMoment(text);
    if (!moment) return std::nullopt;
    return IsoText(arena).DateTime(*moment, places).Finish();
  };
  return {NamedSchema(Type::kString, "io.debezium.time.ZonedTimestamp"), parse,
          "1970-01-01 00:00:00+00", kZonedEpoch};
}

Codec ZonedClockCodec() {
  const auto parse = [](absl::string_view text, Arena& arena) -> Parsed {
    const std::optional<TimeOfDay> time = ParseTimeOfDay(text);
    if (!time) return std::nullopt;
    const auto [local, zone] = *time;
    const int64_t micros = zone == 0 ? local : Moment::Of(0, local - zone).micros;
    return IsoText(arena).Clock(micros, 0).Finish();
  };
  return {NamedSchema(Type::kString, "io.debezium.time.ZonedTime"), parse, "00:00:00+00"};
}

}  // namespace

std::optional<Codec> TimeCodec(RootType type, const TypeModes& modes) {
  const std::string& name = type.info->name;
  // An interval's modifier also holds its fields, above the precision.
  const int places = std::min(type.modifier & 0xffff, 6);
  if (modes.time == TimeMode::kStructured) return StructuredTimeCodec(name, places);
  if (name == "date") return DateCodec(modes.time);
  if (name == "time") return ClockCodec(modes.time, places);
  if (name == "timetz") return ZonedClockCodec();
  if (name == "timestamp") return TimestampCodec(modes.time, places);
  if (name == "timestamptz") return ZonedTimestampCodec(places);
  if (name == "interval") return IntervalCodec(modes);
  return std::nullopt;
}

}  // namespace walpost
