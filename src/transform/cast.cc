// Cast: gives fields, or a whole key or value, another primitive type, by Java's rules.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/conversion.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

// In the order of Type.
constexpr absl::string_view kCastWords[] = {"boolean", "int8",    "int16",   "int32",
                                            "int64",   "float32", "float64", "string"};

bool IsRealType(Type type) { return type == Type::kFloat32 || type == Type::kFloat64; }

// Keeps the low bits.
int64_t Narrowed(int64_t number, Type type) {
  if (type == Type::kInt8) return static_cast<int8_t>(number);
  if (type == Type::kInt16) return static_cast<int16_t>(number);
  return type == Type::kInt32 ? static_cast<int32_t>(number) : number;
}

Value CastInteger(int64_t number, Type target) {
  if (target == Type::kBoolean) return Value::Boolean(number != 0);
  if (target == Type::kFloat32) return Value::Real(static_cast<float>(number));
  if (target == Type::kFloat64) return Value::Real(static_cast<double>(number));
  return Value::Integer(Narrowed(number, target));
}

template <typename Integer>
int64_t Clamped(double real) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(real)) return 0;
  if (real >= static_cast<double>(Limits::max())) return Limits::max();
  return real <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<int64_t>(real);
}

Value CastReal(double real, Type target) {
  if (IsRealType(target))
    return Value::Real(target == Type::kFloat32 ? static_cast<float>(real) : real);
  return CastInteger(target == Type::kInt64 ? Clamped<int64_t>(real) : Clamped<int32_t>(real),
                     target);
}

// Rounds once, straight to the target.
std::optional<Value> ParseReal(absl::string_view text, Type target) {
  text = absl::StripAsciiWhitespace(text);
  absl::string_view digits = text;
  if (!absl::ConsumePrefix(&digits, "-")) absl::ConsumePrefix(&digits, "+");
  if (digits != "NaN" && digits != "Infinity") {
    if (!text.empty() && absl::StrContains("fFdD", text.back())) text.remove_suffix(1);
    if (text.find_first_not_of("0123456789.eE+-") != absl::string_view::npos) return std::nullopt;
  }
  if (float real = 0; target == Type::kFloat32)
    return absl::SimpleAtof(text, &real) ? std::optional(Value::Real(real)) : std::nullopt;
  double real = 0;
  return absl::SimpleAtod(text, &real) ? std::optional(Value::Real(real)) : std::nullopt;
}

std::optional<Value> CastText(absl::string_view text, Type target) {
  if (target == Type::kBoolean) return Value::Boolean(absl::EqualsIgnoreCase(text, "true"));
  if (IsRealType(target)) return ParseReal(text, target);
  int64_t number = 0;
  if (text != absl::StripAsciiWhitespace(text) || !absl::SimpleAtoi(text, &number) ||
      Narrowed(number, target) != number)
    return std::nullopt;
  return Value::Integer(number);
}

// The low 64 bits of the whole part of `text`, which is as BigDecimal prints it.
int64_t WholePartOf(absl::string_view text) {
  const bool negative = absl::ConsumePrefix(&text, "-");
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(text, 'E');
  int64_t places = 0;
  if (!absl::SimpleAtoi(parts.second, &places)) places = 0;
  places += static_cast<int64_t>(std::min(parts.first.find('.'), parts.first.size()));
  uint64_t number = 0;
  for (const char digit : parts.first) {
    if (digit != '.' && places-- > 0) number = number * 10 + (digit - '0');
  }
  for (; places > 0 && number != 0; --places) number *= 10;
  return static_cast<int64_t>(negative ? 0 - number : number);
}

class ValueCast {
 public:
  ValueCast(const Schema& source, Type target)
      : source_(source.type),
        target_(target),
        scale_(source.DecimalScale()),
        time_unit_ms_(ConnectTimeUnitMs(source)) {}

  absl::Status operator()(Value& value, Arena& arena) const {
    const std::optional<Value> cast = Cast(value, arena);
    if (!cast) {
      return EventFault("its text is not a number that fits ",
                        kCastWords[static_cast<int>(target_)]);
    }
    value = *cast;
    return absl::OkStatus();
  }

 private:
  std::optional<Value> Cast(Value value, Arena& arena) const {
    if (source_ == Type::kDocument)
      value = ParseReal(value.text(), Type::kFloat64).value_or(Value::Real(0));
    if (target_ == Type::kString) return source_ == Type::kString ? value : AsText(value, arena);
    if (source_ == Type::kString) return CastText(value.text(), target_);
    if (value.kind() == Value::Kind::kReal) return CastReal(value.real(), target_);
    if (!scale_) return CastInteger(value.integer(), target_);
    const absl::string_view decimal = AsText(value, arena).text();
    if (IsRealType(target_)) return ParseReal(decimal, target_);
    return CastInteger(WholePartOf(decimal), target_);
  }

  Value AsText(const Value& value, Arena& arena) const {
    TextWriter out(arena);
    if (time_unit_ms_) {
      AppendConnectDate(value.integer() * *time_unit_ms_, out);
    } else if (scale_) {
      out.AppendDecimal(value.text(), *scale_);
    } else if (source_ == Type::kBytes) {
      out.AppendBase64(value.text());
    } else if (source_ == Type::kBoolean) {
      out.Append(value.boolean() ? "true" : "false");
    } else if (source_ == Type::kFloat32) {
      out.AppendFloat(static_cast<float>(value.real()));
    } else if (value.kind() == Value::Kind::kReal) {
      out.AppendDouble(value.real());
    } else {
      out.AppendInteger(value.integer());
    }
    return Value::Text(out.text());
  }

  Type source_;
  Type target_;
  std::optional<int> scale_;
  std::optional<int64_t> time_unit_ms_;
};

absl::StatusOr<Conversion> CastOf(const Schema& source, Type target) {
  const bool fits = source.type == Type::kDocument ? source.document.is_number
                    : source.type == Type::kBytes ? target == Type::kString || source.DecimalScale()
                                                  : source.type < Type::kBytes;
  if (!fits) {
    return TableFault("its type cannot be cast to ", kCastWords[static_cast<int>(target)],
                      source.name == "io.debezium.data.VariableScaleDecimal"
                          ? "; set decimal.handling.mode to string or double"
                          : "");
  }
  Conversion cast = {{.type = target,
                      .optional = source.optional,
                      .default_value = source.default_value,
                      .default_memory = std::make_shared<Arena>(),
                      .null_means_default = source.null_means_default},
                     ValueCast(source, target)};
  Value& fallback = cast.schema.default_value;
  if (fallback.is_null()) return cast;
  Arena& memory = *cast.schema.default_memory;
  if (fallback.kind() == Value::Kind::kText) fallback = Value::Text(memory.Copy(fallback.text()));
  RETURN_IF_ERROR(Reclassify(Annotate(cast.convert(fallback, memory), "default"), Fault::kTable));
  return cast;
}

struct Caster {
  BoundStep BindWhole(const Shape& input, const Schema& schema, Type target) const {
    absl::StatusOr<Conversion> cast = CastOf(schema, target);
    if (!cast.ok()) return Annotate(cast.status(), "`spec` names no field");
    // A converter would take the name of one of Connect's logical types at its word.
    if (!absl::StartsWith(schema.name, "org.apache.kafka.connect.data.")) {
      cast->schema.name = schema.name;
      cast->schema.version = schema.version;
      cast->schema.parameters = schema.parameters;
    }
    return MakeWholeConversion(input, side, *std::move(cast));
  }

  BoundStep BindFields(const Shape& input) const {
    return MakeFieldConversions(
        input, side, replace_nulls,
        [this](const Field& field) -> absl::StatusOr<std::optional<Conversion>> {
          const auto target = targets.find(field.name);
          if (target == targets.end()) return std::nullopt;
          return CastOf(*field.schema, target->second);
        });
  }

  BoundStep operator()(const Shape& input) const {
    const SchemaPtr& schema = SchemaOf(input, side);
    if (schema == nullptr) return nullptr;
    return UnlessNull(side, whole ? BindWhole(input, *schema, *whole) : BindFields(input));
  }

  Side side = Side::kValue;
  std::optional<Type> whole;
  std::map<std::string, Type> targets;
  bool replace_nulls = false;
};

}  // namespace

absl::StatusOr<Transform> MakeCast(const TransformConfig& config) {
  Caster caster = {.side = config.side};
  ASSIGN_OR_RETURN(const std::vector<std::string> entries,
                   ReadRequiredList(config.options, "spec"));
  for (const std::string& entry : entries) {
    const std::vector<absl::string_view> parts = absl::StrSplit(entry, ':');
    const auto* word = std::find(std::begin(kCastWords), std::end(kCastWords),
                                 absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts.back())));
    if (word == std::end(kCastWords) || parts.size() > 2 ||
        (parts.size() == 1 && entries.size() > 1)) {
      return config.options.Invalid(
          "spec", absl::StrCat("'", entry,
                               "' must be field:type, or one type alone, and the types are "
                               "int8, int16, int32, int64, float32, float64, boolean and string"));
    }
    const auto type = static_cast<Type>(word - kCastWords);
    if (parts.size() == 1) caster.whole = type;
    if (parts.size() == 2) caster.targets[std::string(absl::StripAsciiWhitespace(parts[0]))] = type;
  }
  ASSIGN_OR_RETURN(caster.replace_nulls, ReadReplaceNulls(config, config.side));
  return Transform{.bind = std::move(caster), .opens = config.side};
}

}  // namespace walpost
