#include "walpost/model/schema.h"

#include <algorithm>

#include "absl/strings/numbers.h"

namespace walpost {

std::optional<int> Schema::Find(absl::string_view field_name) const {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].name == field_name) return static_cast<int>(i);
  }
  return std::nullopt;
}

std::optional<int> Schema::DecimalScale() const {
  if (name != kDecimalName) return std::nullopt;
  for (const auto& [key, value] : parameters) {
    if (int scale = 0; key == "scale" && absl::SimpleAtoi(value, &scale)) return scale;
  }
  return 0;
}

bool Schema::HoldsDocument() const {
  return type == Type::kDocument ||
         std::any_of(fields.begin(), fields.end(),
                     [](const Field& field) { return field.schema->HoldsDocument(); });
}

SchemaPtr Share(Schema schema) { return std::make_shared<const Schema>(std::move(schema)); }

SchemaPtr RequiredSchema(Type type) { return Share({.type = type}); }

SchemaPtr OptionalSchema(Type type) { return Share({.type = type, .optional = true}); }

}  // namespace walpost
