#include "walpost/text/member_losses.h"

#include "walpost/base/status.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

// In an opened object, only a null has the type bytes.
bool IsLostMember(const Schema& object, const Schema& member) {
  if (!object.document.is_member) return false;
  if (member.type == Type::kBytes) return !object.document.keeps_nulls;
  return member.document.is_empty_array && !object.document.keeps_empty_arrays;
}

}  // namespace

SchemaPtr SchemaAfterLosses(const SchemaPtr& schema) {
  if (schema->type != Type::kStruct) return schema;
  Schema kept = *schema;
  kept.fields.clear();
  for (const Field& field : schema->fields) {
    if (IsLostMember(*schema, *field.schema)) continue;
    kept.fields.push_back({field.name, SchemaAfterLosses(field.schema)});
  }
  return Share(std::move(kept));
}

absl::Status ApplyMemberLosses(const Schema& schema, Value& value, Arena& arena) {
  if (value.kind() == Value::Kind::kDocument) {
    const JsonLosses losses = {.null_members = !schema.document.keeps_nulls,
                               .empty_array_members = !schema.document.keeps_empty_arrays,
                               .digits = true};
    ASSIGN_OR_RETURN(const absl::string_view json, ApplyLosses(value.text(), losses, arena));
    value = Value::Document(json);
  } else if (schema.type == Type::kStruct && !value.is_null()) {
    const std::span<Value> kept = arena.Allocate<Value>(schema.fields.size());
    size_t count = 0;
    for (size_t i = 0; i < kept.size(); ++i) {
      if (IsLostMember(schema, *schema.fields[i].schema)) continue;
      kept[count] = value.items()[i];
      RETURN_IF_ERROR(ApplyMemberLosses(*schema.fields[i].schema, kept[count++], arena));
    }
    value = Value::Items(kept.first(count));
  }
  return absl::OkStatus();
}

}  // namespace walpost
