#include "walpost/record/schema.h"

namespace walpost {

std::optional<int> Schema::Find(absl::string_view field_name) const {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].name == field_name) return static_cast<int>(i);
  }
  return std::nullopt;
}

SchemaPtr Share(Schema schema) { return std::make_shared<const Schema>(std::move(schema)); }

SchemaPtr RequiredSchema(Type type) { return Share({.type = type}); }

SchemaPtr OptionalSchema(Type type) { return Share({.type = type, .optional = true}); }

}  // namespace walpost
