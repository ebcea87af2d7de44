#include "walpost/transform/zone_shift.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "walpost/text/date_format.h"

namespace walpost {
namespace {

constexpr int64_t kDaySeconds = 86'400;
constexpr absl::CivilSecond kUnixStart(1970, 1, 1, 0, 0, 0);

// "hh:mm" or "hh:mm:ss", in seconds.
std::optional<int64_t> ParseClockSeconds(absl::string_view text) {
  if (text.size() != 5 && text.size() != 8) return std::nullopt;
  int64_t seconds = 0;
  for (size_t at = 0, unit = 3600; at < text.size(); at += 3, unit /= 60) {
    if ((at > 0 && text[at - 1] != ':') || text[at] < '0' || text[at] > '5' ||
        !absl::ascii_isdigit(text[at + 1]))
      return std::nullopt;
    seconds += ((text[at] - '0') * 10 + (text[at + 1] - '0')) * static_cast<int64_t>(unit);
  }
  return seconds;
}

// "Z", or a sign and a clock, in seconds ahead of UTC.
std::optional<int64_t> ParseOffsetSeconds(absl::string_view text) {
  if (text == "Z") return 0;
  const bool behind = absl::ConsumePrefix(&text, "-");
  if (!behind && !absl::ConsumePrefix(&text, "+")) return std::nullopt;
  const std::optional<int64_t> seconds = ParseClockSeconds(text);
  if (!seconds || *seconds > 18 * 3600) return std::nullopt;
  return behind ? -*seconds : *seconds;
}

// A time in ISO 8601 with an offset.
struct OffsetClock {
  static std::optional<OffsetClock> Parse(absl::string_view text) {
    const size_t zone = std::min(text.find_first_of("Z+-"), text.size());
    const size_t point = std::min(text.find('.'), zone);
    const std::optional<int64_t> seconds = ParseClockSeconds(text.substr(0, point));
    const std::optional<int64_t> offset = ParseOffsetSeconds(text.substr(zone));
    if (!seconds || !offset) return std::nullopt;
    absl::string_view fraction = text.substr(point, zone - point);
    while (absl::EndsWith(fraction, "0")) fraction.remove_suffix(1);
    return OffsetClock{*seconds, fraction == "." ? "" : fraction, *offset};
  }

  // `seconds` may be of any day.
  void Append(TextWriter& out) const {
    const auto append_clock = [&out](int64_t total, bool with_seconds) {
      AppendPadded(total / 3600, 2, out);
      out.Append(':');
      AppendPadded(total / 60 % 60, 2, out);
      if (!with_seconds) return;
      out.Append(':');
      AppendPadded(total % 60, 2, out);
    };
    append_clock(FloorRemainder(seconds, kDaySeconds), true);
    out.Append(fraction);
    out.Append(offset == 0 ? 'Z' : offset < 0 ? '-' : '+');
    if (offset != 0) append_clock(std::abs(offset), offset % 60 != 0);
  }

  OffsetClock WithOffset(int64_t other) const {
    return {seconds - offset + other, fraction, other};
  }

  int64_t seconds = 0;
  absl::string_view fraction;  // With its point, and no trailing zero.
  int64_t offset = 0;
};

std::optional<absl::CivilDay> ParseIsoDay(absl::string_view text) {
  int32_t year = 0;
  int32_t month = 0;
  int32_t day = 0;
  const size_t size = text.size();
  if (size < 10 || !absl::SimpleAtoi(text.substr(0, size - 6), &year) ||
      !absl::SimpleAtoi(text.substr(size - 5, 2), &month) ||
      !absl::SimpleAtoi(text.substr(size - 2), &day))
    return std::nullopt;
  return absl::CivilDay(year, month, day);
}

void AppendIsoDay(absl::CivilDay day, TextWriter& out) {
  if (day.year() < 0 || day.year() > 9999) out.Append(day.year() < 0 ? '-' : '+');
  AppendPadded(std::abs(day.year()), 4, out);
  out.Append('-');
  AppendPadded(day.month(), 2, out);
  out.Append('-');
  AppendPadded(day.day(), 2, out);
}

// Where the zone's clock skips or repeats that reading, the offset from before it did.
int64_t OffsetAtReading(absl::TimeZone zone, absl::CivilSecond reading) {
  return (reading - kUnixStart) - absl::ToUnixSeconds(zone.At(reading).pre);
}

int64_t OffsetAtInstant(absl::TimeZone zone, int64_t unix_seconds) {
  return (absl::ToCivilSecond(absl::FromUnixSeconds(unix_seconds), zone) - kUnixStart) -
         unix_seconds;
}

// Text that is no such time, as "infinity" or a mask, stays as it is.
Value ShiftZonedTimestamp(const Value& value, absl::TimeZone zone, Arena& arena) {
  const absl::string_view text = value.text();
  const size_t separator = text.find('T');
  if (separator == absl::string_view::npos) return value;
  const std::optional<absl::CivilDay> day = ParseIsoDay(text.substr(0, separator));
  const std::optional<OffsetClock> clock = OffsetClock::Parse(text.substr(separator + 1));
  if (!day || !clock) return value;
  // Debezium asks for the offset as if the text were already in the zone. For some hours around a
  // change of the clocks that is the other offset, but the instant is right with either.
  const OffsetClock moved =
      clock->WithOffset(OffsetAtReading(zone, absl::CivilSecond(*day) + clock->seconds));
  TextWriter out(arena);
  AppendIsoDay(*day + FloorDivide(moved.seconds, kDaySeconds), out);
  out.Append('T');
  moved.Append(out);
  return Value::Text(out.text());
}

}  // namespace

std::optional<absl::TimeZone> FindTimeZone(absl::string_view name) {
  if (const std::optional<int64_t> offset = ParseOffsetSeconds(name))
    return absl::FixedTimeZone(static_cast<int>(*offset));
  // The name becomes a path. All zones start with a capital, unlike the machine's own "localtime".
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) || absl::StrContains("/_+-", letter);
  };
  absl::TimeZone zone;
  if (name.empty() || !absl::ascii_isupper(name[0]) ||
      !std::all_of(name.begin(), name.end(), is_plain) ||
      !absl::LoadTimeZone(std::string(name), &zone))
    return std::nullopt;
  return zone;
}

std::optional<ZoneShift> ZoneShift::For(const Field& field, bool in_source) {
  const std::string& name = field.schema->name;
  if (field.schema->type == Type::kString) {
    if (name == "io.debezium.time.ZonedTimestamp") return ZoneShift(Kind::kZonedTimestamp, 1);
    if (name == "io.debezium.time.ZonedTime") return ZoneShift(Kind::kZonedTime, 1);
  }
  if (field.schema->type != Type::kInt64) return std::nullopt;
  if (name == kTimestampName || name == "io.debezium.time.Timestamp")
    return ZoneShift(Kind::kLocal, 1000);
  if (name == "io.debezium.time.MicroTimestamp") return ZoneShift(Kind::kLocal, 1'000'000);
  if (name == "io.debezium.time.NanoTimestamp") return ZoneShift(Kind::kLocal, 1'000'000'000);
  if (in_source && field.name == "ts_ms") return ZoneShift(Kind::kInstant, 1000);
  if (in_source && field.name == "ts_us") return ZoneShift(Kind::kInstant, 1'000'000);
  if (in_source && field.name == "ts_ns") return ZoneShift(Kind::kInstant, 1'000'000'000);
  return std::nullopt;
}

Value ZoneShift::Apply(const Value& value, absl::TimeZone zone, int64_t now_ms,
                       Arena& arena) const {
  if (kind_ == Kind::kZonedTimestamp) return ShiftZonedTimestamp(value, zone, arena);
  if (kind_ == Kind::kZonedTime) {
    const std::optional<OffsetClock> clock = OffsetClock::Parse(value.text());
    if (!clock) return value;
    TextWriter out(arena);
    clock->WithOffset(OffsetAtInstant(zone, now_ms / 1000)).Append(out);
    return Value::Text(out.text());
  }
  const int64_t seconds = FloorDivide(value.integer(), per_second_);
  const int64_t shift = kind_ == Kind::kInstant ? OffsetAtInstant(zone, seconds)
                                                : -OffsetAtReading(zone, kUnixStart + seconds);
  // Only the numbers that stand for the infinities are near enough to the ends to overflow.
  int64_t moved = 0;
  if (__builtin_add_overflow(value.integer(), shift * per_second_, &moved)) return value;
  return Value::Integer(moved);
}

}  // namespace walpost
