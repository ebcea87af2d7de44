// ValueToKey: makes a new key of some of the value's fields.
#include "walpost/base/status.h"
#include "walpost/text/member_losses.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

BoundStep BindValueToKey(const Shape& input, const std::vector<std::string>& names,
                         bool replace_nulls) {
  ASSIGN_OR_RETURN(const Schema* value, RequireStruct(input, Side::kValue));
  Schema picked = {.type = Type::kStruct};
  std::vector<FieldReader> readers;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const int index, RequireField(*value, name));
    RETURN_IF_ERROR(AddField(picked.fields, value->fields[index]));
    readers.emplace_back(*value, index, replace_nulls);
  }
  const SchemaPtr key = Share(std::move(picked));
  return MakeStep(WithSchema(input, Side::kKey, SchemaAfterLosses(key)),
                  [=](Record& record, Arena& arena) {
                    if (record.value.is_null()) return NullSide(Side::kValue);
                    record.key = Value::Items(Pick(readers, record.value.items(), 0, arena));
                    return ApplyMemberLosses(*key, record.key, arena);
                  });
}

}  // namespace

absl::StatusOr<Transform> MakeValueToKey(const TransformConfig& config) {
  ASSIGN_OR_RETURN(const auto names, ReadRequiredList(config.options, "fields"));
  ASSIGN_OR_RETURN(const bool replace_nulls, ReadReplaceNulls(config, Side::kKey));
  return Transform{
      .bind = [=](const Shape& input) { return BindValueToKey(input, names, replace_nulls); },
      .opens = Side::kValue,
      .key_fields = names};
}

}  // namespace walpost
