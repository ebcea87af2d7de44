// time.precision.mode=structured, where each part of a date or a time is a field of a struct.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "walpost/envelope/codec.h"
#include "walpost/envelope/time_text.h"

namespace walpost {
namespace {

constexpr char kInventedMoment[] = "1970-01-01";

using TimeParts = std::initializer_list<std::pair<const char*, Type>>;

Schema PartsSchema(absl::string_view noun, std::initializer_list<TimeParts> groups) {
  Schema schema = NamedSchema(Type::kStruct, absl::StrCat("io.debezium.time.Structured", noun));
  for (const TimeParts parts : groups) {
    for (const auto& [name, type] : parts) schema.fields.push_back({name, OptionalSchema(type)});
  }
  return schema;
}

// Fills four fields.
void SplitClock(int64_t micros, std::span<Value> fields) {
  const int64_t seconds = micros / kSecondUs;
  fields[0] = Value::Integer(seconds / 3600);
  fields[1] = Value::Integer(seconds / 60 % 60);
  fields[2] = Value::Integer(seconds % 60);
  fields[3] = Value::Integer(micros % kSecondUs * 1000);
}

Codec MomentPartsCodec(Schema schema, int places) {
  const auto parse = [size = schema.fields.size(), hour = schema.Find("hour"),
                      offset = schema.Find("offsetSeconds"),
                      special = schema.Find("specialValue").value_or(0),
                      places](absl::string_view text, Arena& arena) -> Parsed {
    const std::span<Value> fields = arena.Allocate<Value>(size);
    if (hour) fields.back() = Value::Integer(places);
    if (text == "infinity" || text == "-infinity") {
      fields[special] = Value::Text(text == "infinity" ? "POSITIVE_INFINITY" : "NEGATIVE_INFINITY");
      return Value::Items(fields);
    }
    const std::optional<Moment> moment = ParseMoment(text);
    if (!moment) return std::nullopt;
    const absl::CivilDay date = kEpochDay + moment->day;
    fields[0] = Value::Integer(date.year());
    fields[1] = Value::Integer(date.month());
    fields[2] = Value::Integer(date.day());
    if (hour) SplitClock(moment->micros, fields.subspan(*hour));
    if (offset) {
      fields[*offset] = Value::Integer(0);
      if (text != kInventedMoment) fields[*offset + 1] = Value::Text("Z");
    }
    return Value::Items(fields);
  };
  return {std::move(schema), parse, kInventedMoment};
}

Codec ClockPartsCodec(Schema schema, int places) {
  const auto parse = [size = schema.fields.size(), offset = schema.Find("offsetSeconds"), places](
                         absl::string_view text, Arena& arena) -> Parsed {
    const std::optional<TimeOfDay> time = ParseTimeOfDay(text);
    if (!time) return std::nullopt;
    const std::span<Value> fields = arena.Allocate<Value>(size);
    SplitClock(time->micros, fields);
    if (offset) fields[*offset] = Value::Integer(time->zone_micros / kSecondUs);
    fields.back() = Value::Integer(places);
    return Value::Items(fields);
  };
  return {std::move(schema), parse, "00:00:00"};
}

Codec IntervalPartsCodec(Schema schema, int places) {
  const auto parse = [places](absl::string_view text, Arena& arena) -> Parsed {
    // The schema has no field for an infinity, so it goes as the longest span that fits.
    const int64_t most = text == "infinity" ? INT32_MAX : text == "-infinity" ? INT32_MIN : 0;
    const std::optional<Interval> parts =
        most != 0 ? Interval{most, most, most, most, most, most * kSecondUs} : ParseInterval(text);
    if (!parts) return std::nullopt;
    const int64_t numbers[] = {parts->years,
                               parts->months,
                               parts->days,
                               parts->hours,
                               parts->minutes,
                               parts->micros / kSecondUs,
                               parts->micros % kSecondUs * 1000,
                               places};
    const std::span<Value> fields = arena.Allocate<Value>(std::size(numbers));
    for (size_t i = 0; i < fields.size(); ++i) {
      if (numbers[i] != static_cast<int32_t>(numbers[i])) return std::nullopt;
      fields[i] = Value::Integer(numbers[i]);
    }
    return Value::Items(fields);
  };
  return {std::move(schema), parse, "00:00:00"};
}

}  // namespace

std::optional<Codec> StructuredTimeCodec(absl::string_view type_name, int places) {
  const TimeParts date = {{"year", Type::kInt32}, {"month", Type::kInt8}, {"day", Type::kInt8}};
  const TimeParts clock = {{"hour", Type::kInt8},
                           {"minute", Type::kInt8},
                           {"second", Type::kInt8},
                           {"nanos", Type::kInt32}};
  const TimeParts offset = {{"offsetSeconds", Type::kInt32}};
  const TimeParts zone = {{"zoneId", Type::kString}};
  const TimeParts special = {{"specialValue", Type::kString}};
  const TimeParts precision = {{"precision", Type::kInt32}};
  const TimeParts span = {{"years", Type::kInt32},   {"months", Type::kInt32},
                          {"days", Type::kInt32},    {"hours", Type::kInt32},
                          {"minutes", Type::kInt32}, {"seconds", Type::kInt64},
                          {"nanos", Type::kInt32}};

  if (type_name == "date") return MomentPartsCodec(PartsSchema("Date", {date, special}), places);
  if (type_name == "timestamp") {
    return MomentPartsCodec(PartsSchema("Timestamp", {date, clock, special, precision}), places);
  }
  if (type_name == "timestamptz") {
    return MomentPartsCodec(
        PartsSchema("ZonedTimestamp", {date, clock, offset, zone, special, precision}), places);
  }
  if (type_name == "time") return ClockPartsCodec(PartsSchema("Time", {clock, precision}), places);
  if (type_name == "timetz") {
    return ClockPartsCodec(PartsSchema("ZonedTime", {clock, offset, precision}), places);
  }
  if (type_name != "interval") return std::nullopt;
  return IntervalPartsCodec(PartsSchema("Duration", {span, precision}), places);
}

}  // namespace walpost
