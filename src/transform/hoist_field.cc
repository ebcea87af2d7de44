// HoistField: makes the key or the value the one field of a new struct.
#include <string>

#include "walpost/base/status.h"
#include "walpost/model/schemaless.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

BoundStep BindHoistField(const Shape& input, Side side, const std::string& name) {
  const SchemaPtr& inner = SchemaOf(input, side);
  // As in Connect, even a tombstone is wrapped, and is then no longer one.
  Schema outer = {.type = Type::kStruct,
                  .name = inner == nullptr ? kSchemalessName : "",
                  .fields = {{name, inner == nullptr ? OptionalSchema(Type::kString) : inner}}};
  return MakeStep(WithSchema(input, side, Share(std::move(outer))),
                  [side](Record& record, Arena& arena) {
                    Value& value = ValueOf(record, side);
                    value = Value::Items(Extend({&value, 1}, 0, arena));
                    return absl::OkStatus();
                  });
}

}  // namespace

absl::StatusOr<Transform> MakeHoistField(const TransformConfig& config) {
  ASSIGN_OR_RETURN(const std::string name, config.options.Required("field"));
  Transform transform = {.bind = [name, side = config.side](const Shape& input) {
    return BindHoistField(input, side, name);
  }};
  if (config.side == Side::kValue) transform.moves = {{{}, {name}}};
  return transform;
}

}  // namespace walpost
