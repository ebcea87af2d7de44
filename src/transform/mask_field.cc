// MaskField: replaces the values of fields with an empty value, or with a given one.
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "walpost/base/status.h"
#include "walpost/text/java_text.h"
#include "walpost/text/text_writer.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

std::optional<Value> IntegerMask(const Schema& schema, absl::string_view text) {
  const bool is_time =
      schema.name == kDateName || schema.name == kTimeName || schema.name == kTimestampName;
  if (text.empty()) return Value::Integer(0);
  const int unused_bits =
      64 - (8 << (static_cast<int>(schema.type) - static_cast<int>(Type::kInt8)));
  int64_t integer = 0;
  if (is_time || !absl::SimpleAtoi(text, &integer)) return std::nullopt;
  if (integer > (INT64_MAX >> unused_bits) || integer < (INT64_MIN >> unused_bits))
    return std::nullopt;
  return Value::Integer(integer);
}

// What stands in for values of `schema`. An empty `text` asks for the type's empty value.
std::optional<Value> MaskFor(const Schema& schema, absl::string_view text, Arena& arena) {
  const absl::string_view number = text.empty() ? "0" : text;
  if (schema.type == Type::kString) return Value::Text(arena.Copy(text));
  if (schema.type >= Type::kInt8 && schema.type <= Type::kInt64) return IntegerMask(schema, text);
  if (const std::optional<int> scale = schema.DecimalScale()) {
    const std::optional<Decimal> decimal = ParseDecimal(number, scale, arena);
    return decimal ? std::optional(Value::Text(decimal->unscaled)) : std::nullopt;
  }
  const bool is_json_number = schema.type == Type::kDocument && schema.document.is_number;
  if (schema.type == Type::kFloat32 || schema.type == Type::kFloat64 || is_json_number) {
    double real = 0;
    if (!absl::SimpleAtod(number, &real) || !std::isfinite(real)) return std::nullopt;
    if (!is_json_number) return Value::Real(real);
    TextWriter json(arena);
    json.AppendDouble(real);
    return Value::Document(json.text());
  }
  if (!text.empty()) return std::nullopt;
  if (schema.type == Type::kBoolean) return Value::Boolean(false);
  if (schema.type == Type::kDocument) return Value::Document("[]");
  if (schema.type == Type::kArray || schema.type == Type::kMap) return Value::Items({});
  return std::nullopt;
}

struct FieldMasker {
  BoundStep operator()(const Shape& input) const { return UnlessNull(side, Bind(input)); }

  BoundStep Bind(const Shape& input) const {
    if (SchemaOf(input, side) == nullptr) return nullptr;
    ASSIGN_OR_RETURN(const Schema* schema, RequireStruct(input, side));
    RETURN_IF_ERROR(CheckNamesAreAdjusted(names, *schema));
    const auto memory = std::make_shared<Arena>();
    std::vector<std::pair<size_t, std::optional<Value>>> masks;
    for (size_t i = 0; i < schema->fields.size(); ++i) {
      if (!absl::c_linear_search(names, schema->fields[i].name)) continue;
      masks.emplace_back(i, MaskFor(*schema->fields[i].schema, replacement, *memory));
    }
    return MakeStep(
        input, [side = side, schema, masks, memory, readers = ReadersOf(*schema, replace_nulls)](
                   Record& record, Arena& arena) {
          Value& value = ValueOf(record, side);
          const std::span<Value> items = Pick(readers, value.items(), 0, arena);
          for (const auto& [index, mask] : masks) {
            if (items[index].is_null()) continue;
            if (!mask) {
              return TableFault(
                  "the type of the field '", schema->fields[index].name,
                  "' has no such mask; change `replacement`, or drop the field with ReplaceField");
            }
            items[index] = *mask;
          }
          value = Value::Items(items);
          return absl::OkStatus();
        });
  }

  Side side;
  std::string replacement;
  std::vector<std::string> names;
  bool replace_nulls = false;
};

}  // namespace

absl::StatusOr<Transform> MakeMaskField(const TransformConfig& config) {
  FieldMasker masker = {config.side, config.options.String("replacement", "")};
  ASSIGN_OR_RETURN(masker.names, ReadRequiredList(config.options, "fields"));
  ASSIGN_OR_RETURN(masker.replace_nulls, ReadReplaceNulls(config, config.side));
  const auto hides = [names = masker.names](const std::string& field) {
    return absl::c_linear_search(names, field);
  };
  return Transform{
      .bind = masker, .opens = config.side, .hides = hides, .listed_fields = masker.names};
}

}  // namespace walpost
