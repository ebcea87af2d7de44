// InsertHeader: adds a constant header.
#include <cmath>

#include "absl/strings/numbers.h"
#include "walpost/base/status.h"
#include "walpost/text/java_text.h"
#include "walpost/text/json_text.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

struct HeaderLiteral {
  SchemaPtr schema;
  Value value;
};

HeaderLiteral IntegerLiteral(int64_t integer) {
  const Type type = integer == static_cast<int8_t>(integer)    ? Type::kInt8
                    : integer == static_cast<int16_t>(integer) ? Type::kInt16
                    : integer == static_cast<int32_t>(integer) ? Type::kInt32
                                                               : Type::kInt64;
  return {RequiredSchema(type), Value::Integer(integer)};
}

// Connect gives a number the narrowest type that seems to hold it, so 1.0 is sent as 1.
std::optional<HeaderLiteral> NumberLiteral(absl::string_view text, Arena& arena) {
  constexpr double kLargestExactInteger = 1LL << 53;
  double real = 0;
  if (text.find_first_of("0123456789+-") != 0 ||
      text.find_first_not_of("0123456789+-.eE") != absl::string_view::npos ||
      !absl::SimpleAtod(text, &real) || !std::isfinite(real)) {
    return std::nullopt;
  }
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return IntegerLiteral(integer);
  if (real == std::trunc(real) && std::abs(real) <= kLargestExactInteger) {
    return IntegerLiteral(static_cast<int64_t>(real));
  }
  if (text.find_first_of(".eE") == absl::string_view::npos) {
    const std::optional<Decimal> decimal = ParseDecimal(text, 0, arena);
    if (!decimal) return std::nullopt;
    return HeaderLiteral{Share({.type = Type::kBytes,
                                .name = kDecimalName,
                                .version = 1,
                                .parameters = {{"scale", "0"}}}),
                         Value::Text(decimal->unscaled)};
  }
  const bool fits_float = std::abs(real) <= std::numeric_limits<float>::max();
  return HeaderLiteral{RequiredSchema(fits_float ? Type::kFloat32 : Type::kFloat64),
                       Value::Real(real)};
}

// Connect guesses the type of the literal from its text.
HeaderLiteral ParseHeaderLiteral(absl::string_view text, Arena& arena) {
  if (text == "null") return {};
  if (text == "true" || text == "false") {
    return {RequiredSchema(Type::kBoolean), Value::Boolean(text == "true")};
  }
  if (std::optional<HeaderLiteral> number = NumberLiteral(text, arena)) return *number;
  if (OpensJsonContainer(text) && IsValidJson(text)) {
    return {Share({.type = Type::kDocument, .document = {.is_member = true}}),
            Value::Document(arena.Copy(text))};
  }
  return {RequiredSchema(Type::kString), Value::Text(arena.Copy(text))};
}

}  // namespace

absl::StatusOr<Transform> MakeInsertHeader(const TransformConfig& config) {
  ASSIGN_OR_RETURN(const std::string name, config.options.Required("header"));
  const std::optional<std::string> text = config.options.Find("value.literal");
  if (!text) return config.options.Required("value.literal").status();
  const auto memory = std::make_shared<Arena>();
  const auto bind = [name, memory,
                     literal = ParseHeaderLiteral(*text, *memory)](const Shape& input) {
    Shape output = input;
    output.headers.push_back({name, literal.schema});
    return MakeStep(std::move(output), [value = literal.value](Record& record, Arena& arena) {
      const std::span<Value> headers = Extend(record.headers, 1, arena);
      headers.back() = value;
      record.headers = headers;
      return absl::OkStatus();
    });
  };
  return Transform{.bind = bind, .usage = {.kind = Usage::Kind::kForwards, .uses_key = false}};
}

}  // namespace walpost
