// Booleans, integers, real numbers, numeric and money.
#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/envelope/codec.h"
#include "walpost/envelope/scanner.h"
#include "walpost/text/java_text.h"
#include "walpost/text/text_writer.h"

namespace walpost {
namespace {

Parsed ParseBoolean(absl::string_view text, Arena&) {
  if (text != "t" && text != "f") return std::nullopt;
  return Value::Boolean(text == "t");
}

template <typename T>
Parsed ParseNumber(absl::string_view text, Arena&) {
  Scanner in(text);
  const T value = in.Number<T>();
  if (!in.Finished()) return std::nullopt;
  if constexpr (std::is_integral_v<T>) {
    return Value::Integer(value);
  } else {
    return Value::Real(value);
  }
}

// As in Java, a number beyond a double's range becomes zero or infinity.
Parsed NumericAsDouble(absl::string_view text, Arena&) {
  double value = 0;
  if (!absl::SimpleAtod(text, &value)) return std::nullopt;
  return Value::Real(value);
}

Parsed NumericAsString(absl::string_view text, Arena&) {
  if (text == "NaN") return Value::Text("NAN");
  if (text == "Infinity") return Value::Text("POSITIVE_INFINITY");
  if (text == "-Infinity") return Value::Text("NEGATIVE_INFINITY");
  return Value::Text(text);
}

Codec FixedScaleCodec(int scale) {
  Schema schema = NamedSchema(Type::kBytes, kDecimalName);
  schema.parameters = {{"scale", absl::StrCat(scale)}};
  const auto parse = [scale](absl::string_view text, Arena& arena) -> Parsed {
    const std::optional<Decimal> decimal = ParseDecimal(text, scale, arena);
    if (!decimal) return std::nullopt;
    return Value::Text(decimal->unscaled);
  };
  return {std::move(schema), parse, "0"};
}

Codec VariableScaleCodec() {
  Schema schema = NamedSchema(
      Type::kStruct, "io.debezium.data.VariableScaleDecimal",
      {{"scale", RequiredSchema(Type::kInt32)}, {"value", RequiredSchema(Type::kBytes)}});
  schema.doc = "Variable scaled decimal";
  const auto parse = [](absl::string_view text, Arena& arena) -> Parsed {
    const std::optional<Decimal> decimal = ParseDecimal(text, std::nullopt, arena);
    if (!decimal) return std::nullopt;
    return MakeItems({Value::Integer(decimal->scale), Value::Text(decimal->unscaled)}, arena);
  };
  return {std::move(schema), parse, "0"};
}

std::string ZeroAtScale(int scale) { return scale > 0 ? "0." + std::string(scale, '0') : "0"; }

Codec NumericCodec(int32_t modifier, TypeModes::DecimalMode mode) {
  // Like the JDBC driver, this reads a negative scale as 2048 less its size.
  const int scale = modifier < 4 ? 0 : (modifier - 4) & 0x7ff;
  if (mode == TypeModes::DecimalMode::kDouble)
    return {{.type = Type::kFloat64}, NumericAsDouble, "0"};
  if (mode == TypeModes::DecimalMode::kString) return {{}, NumericAsString, ZeroAtScale(scale)};
  if (modifier < 4) return VariableScaleCodec();
  Codec codec = FixedScaleCodec(scale);
  codec.schema.parameters.emplace_back("connect.decimal.precision",
                                       absl::StrCat((modifier - 4) >> 16));
  return codec;
}

Codec MoneyCodec(const TypeModes& modes) {
  Codec number = modes.decimal == TypeModes::DecimalMode::kPrecise
                     ? FixedScaleCodec(modes.money_scale)
                     : NumericCodec(-1, modes.decimal);
  // PostgreSQL stores a count of the smallest units, and lc_monetary says where the point is. Cells
  // are printed under lc_monetary=C, so 1234 yen come as "$12.34" and the point must be put back.
  const auto parse = [inner = number.parse, places = static_cast<size_t>(modes.money_digits)](
                         absl::string_view text, Arena& arena) {
    if (!absl::StrContains(text, '$')) return inner(text, arena);  // The codec's own zero.
    TextWriter units(arena);
    for (size_t i = 0; i <= places; ++i) units.Append('0');
    for (const char letter : text) {
      if (letter != '$' && letter != ',' && letter != '.' && letter != '-') units.Append(letter);
    }
    absl::string_view digits = units.text();
    while (digits.size() > places + 1 && digits[0] == '0') digits.remove_prefix(1);
    TextWriter plain(arena);
    if (text[0] == '-') plain.Append('-');
    plain.Append(digits.substr(0, digits.size() - places));
    if (places > 0) plain.Append('.');
    plain.Append(digits.substr(digits.size() - places));
    return inner(plain.text(), arena);
  };
  return {std::move(number.schema), parse, ZeroAtScale(modes.money_scale)};
}

}  // namespace

std::optional<Codec> NumberCodec(RootType type, const TypeModes& modes) {
  const std::string& name = type.info->name;
  if (name == "bool") return Codec{{.type = Type::kBoolean}, ParseBoolean, "f"};
  if (name == "int2") return Codec{{.type = Type::kInt16}, ParseNumber<int16_t>, "0"};
  if (name == "int4") return Codec{{.type = Type::kInt32}, ParseNumber<int32_t>, "0"};
  if (name == "int8" || name == "oid") {
    return Codec{{.type = Type::kInt64}, ParseNumber<int64_t>, "0"};
  }
  if (name == "float4") return Codec{{.type = Type::kFloat32}, ParseNumber<float>, "0"};
  if (name == "float8") return Codec{{.type = Type::kFloat64}, ParseNumber<double>, "0"};
  if (name == "numeric") return NumericCodec(type.modifier, modes.decimal);
  if (name == "money") return MoneyCodec(modes);
  return std::nullopt;
}

}  // namespace walpost
