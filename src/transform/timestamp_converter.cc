// TimestampConverter: converts among text, Unix time, and Connect's Date, Time and Timestamp.
#include <cstdint>
#include <limits>

#include "walpost/base/status.h"
#include "walpost/text/date_format.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/conversion.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

// Stops at the ends of the range, as Java's TimeUnit does.
int64_t SaturatedProduct(int64_t number, int64_t factor) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(number, factor, &product)) return product;
  return number < 0 ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

struct TimeConverter {
  enum class Target { kString, kUnix, kDate, kTime, kTimestamp };
  static constexpr int64_t kMillisecondNs = 1'000'000;

  static int64_t Rescale(int64_t count, int64_t from_ns, int64_t to_ns) {
    return from_ns >= to_ns ? SaturatedProduct(count, from_ns / to_ns) : count / (to_ns / from_ns);
  }

  Schema TargetSchema() const {
    if (target == Target::kString) return {.type = Type::kString};
    if (target == Target::kUnix) return {.type = Type::kInt64};
    if (target == Target::kTimestamp)
      return {.type = Type::kInt64, .name = kTimestampName, .version = 1};
    return {.type = Type::kInt32,
            .name = target == Target::kDate ? kDateName : kTimeName,
            .version = 1};
  }

  Value Write(int64_t time_ms, Arena& arena) const {
    if (target == Target::kUnix)
      return Value::Integer(Rescale(time_ms, kMillisecondNs, unix_unit_ns));
    if (target == Target::kDate)
      return Value::Integer(static_cast<int32_t>(FloorDivide(time_ms, kDayMs)));
    if (target == Target::kTime) return Value::Integer(FloorRemainder(time_ms, kDayMs));
    if (target == Target::kTimestamp) return Value::Integer(time_ms);
    TextWriter out(arena);
    format.Append(time_ms, out);
    return Value::Text(out.text());
  }

  absl::StatusOr<Conversion> ConversionOf(const Schema& source) const {
    Conversion conversion = {TargetSchema(), nullptr};
    conversion.schema.optional = source.optional;
    const std::optional<int64_t> unit_ms = ConnectTimeUnitMs(source);
    if (unit_ms || source.type == Type::kInt64) {
      const int64_t unit_ns = unit_ms ? *unit_ms * kMillisecondNs : unix_unit_ns;
      conversion.convert = [this, unit_ns](Value& value, Arena& arena) {
        value = Write(Rescale(value.integer(), unit_ns, kMillisecondNs), arena);
        return absl::OkStatus();
      };
      return conversion;
    }
    if (source.type != Type::kString) {
      return TableFault(
          "it is not text, a 64-bit number, or Connect's Date, Time or Timestamp; "
          "time.precision.mode=connect gives dates and times those types");
    }
    if (!has_format) return TableFault("it is text, so set `format`");
    RETURN_IF_ERROR(Reclassify(Annotate(format.CheckParsable(), "`format`"), Fault::kTable));
    conversion.convert = [this](Value& value, Arena& arena) {
      const std::optional<int64_t> time_ms = format.Parse(value.text());
      if (!time_ms) return EventFault("its text does not match `format`");
      value = Write(*time_ms, arena);
      return absl::OkStatus();
    };
    return conversion;
  }

  BoundStep operator()(const Shape& input) const {
    const SchemaPtr& schema = SchemaOf(input, side);
    if (schema == nullptr) return nullptr;
    if (field.empty()) {
      absl::StatusOr<Conversion> conversion = ConversionOf(*schema);
      if (!conversion.ok()) return Annotate(conversion.status(), "no `field` is set");
      return MakeWholeConversion(input, side, *std::move(conversion));
    }
    if (schema->type != Type::kStruct) return UnlessNull(side, RequireStruct(input, side).status());
    return MakeFieldConversions(
        input, side, replace_nulls,
        [this](const Field& each) -> absl::StatusOr<std::optional<Conversion>> {
          if (each.name != field) return std::nullopt;
          return ConversionOf(*each.schema);
        });
  }

  Side side = Side::kValue;
  std::string field;
  Target target = Target::kString;
  DateFormat format;
  bool has_format = false;
  int64_t unix_unit_ns = kMillisecondNs;
  bool replace_nulls = false;
};

}  // namespace

absl::StatusOr<Transform> MakeTimestampConverter(const TransformConfig& config) {
  using enum TimeConverter::Target;
  const Options& options = config.options;
  TimeConverter converter = {.side = config.side, .field = options.String("field", "")};
  RETURN_IF_ERROR(options.Required("target.type").status());
  ASSIGN_OR_RETURN(converter.target, options.Choice("target.type", kString,
                                                    {{"string", kString},
                                                     {"unix", kUnix},
                                                     {"date", kDate},
                                                     {"time", kTime},
                                                     {"timestamp", kTimestamp}}));
  if (converter.target == kString) RETURN_IF_ERROR(options.Required("format").status());
  ASSIGN_OR_RETURN(converter.format, ReadDateFormat(options, "format", ""));
  converter.has_format = !options.String("format", "").empty();
  ASSIGN_OR_RETURN(converter.unix_unit_ns, options.Choice<int64_t>("unix.precision", 1'000'000,
                                                                   {{"seconds", 1'000'000'000},
                                                                    {"milliseconds", 1'000'000},
                                                                    {"microseconds", 1000},
                                                                    {"nanoseconds", 1}}));
  ASSIGN_OR_RETURN(converter.replace_nulls, ReadReplaceNulls(config, config.side));
  return Transform{.bind = std::move(converter), .opens = config.side};
}

}  // namespace walpost
