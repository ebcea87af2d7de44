#include "walpost/transform/conversion.h"

#include <utility>
#include <vector>

#include "walpost/base/status.h"
#include "walpost/text/date_format.h"
#include "walpost/transform/fields.h"

namespace walpost {

BoundStep MakeWholeConversion(const Shape& input, Side side, Conversion conversion) {
  return MakeStep(WithSchema(input, side, Share(std::move(conversion.schema))),
                  [side, convert = std::move(conversion.convert)](Record& record, Arena& arena) {
                    Value& value = ValueOf(record, side);
                    return value.is_null() ? absl::OkStatus() : convert(value, arena);
                  });
}

BoundStep MakeFieldConversions(
    const Shape& input, Side side, bool replace_nulls,
    absl::FunctionRef<absl::StatusOr<std::optional<Conversion>>(const Field&)> choose) {
  ASSIGN_OR_RETURN(const Schema* schema, RequireStruct(input, side));
  Schema output = StructLike(*schema, schema->fields);
  output.optional = schema->optional;
  const auto at_field = [schema](size_t index, const absl::Status& status) {
    return Annotate(status, absl::StrCat("the field '", schema->fields[index].name, "'"));
  };
  std::vector<std::pair<size_t, decltype(Conversion::convert)>> conversions;
  for (size_t i = 0; i < schema->fields.size(); ++i) {
    const absl::StatusOr<std::optional<Conversion>> chosen = choose(schema->fields[i]);
    if (!chosen.ok()) {
      if (!schema->document.is_member) return at_field(i, chosen.status());
      conversions.emplace_back(i, [fault = chosen.status()](Value&, Arena&) { return fault; });
    } else if (const std::optional<Conversion>& conversion = *chosen) {
      output.fields[i].schema = Share(conversion->schema);
      conversions.emplace_back(i, conversion->convert);
    }
  }
  const auto convert_fields = [=, readers = ReadersOf(*schema, replace_nulls)](Value& value,
                                                                               Arena& arena) {
    const std::span<Value> items = Pick(readers, value.items(), 0, arena);
    value = Value::Items(items);
    for (const auto& [index, convert] : conversions) {
      if (items[index].is_null()) continue;
      if (const absl::Status status = convert(items[index], arena); !status.ok())
        return at_field(index, status);
    }
    return absl::OkStatus();
  };
  return MakeWholeConversion(input, side, {std::move(output), convert_fields});
}

std::optional<int64_t> ConnectTimeUnitMs(const Schema& schema) {
  if (schema.type != Type::kInt32 && schema.type != Type::kInt64) return std::nullopt;
  if (schema.name == kDateName && schema.type == Type::kInt32) return kDayMs;
  if (schema.name == kTimeName || schema.name == kTimestampName) return 1;
  return std::nullopt;
}

absl::StatusOr<DateFormat> ReadDateFormat(const Options& options, absl::string_view key,
                                          absl::string_view fallback) {
  absl::StatusOr<DateFormat> format = DateFormat::Compile(options.String(key, fallback));
  if (!format.ok()) return options.Invalid(key, format.status().message());
  return format;
}

}  // namespace walpost
