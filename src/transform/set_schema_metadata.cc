// SetSchemaMetadata: sets the name or the version of the key's or the value's schema.
#include <cstdint>
#include <limits>
#include <string>

#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/conversion.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

struct SchemaLabeller {
  BoundStep operator()(const Shape& input) const {
    const SchemaPtr& schema = SchemaOf(input, side);
    if (schema == nullptr) return nullptr;
    Schema labelled = *schema;
    if (!name.empty()) labelled.name = name;
    if (version) labelled.version = version;
    const auto convert = [replaces = replace_nulls && schema->type == Type::kStruct,
                          readers = ReadersOf(*schema, replace_nulls)](Value& value, Arena& arena) {
      if (replaces) value = Value::Items(Pick(readers, value.items(), 0, arena));
      return absl::OkStatus();
    };
    return MakeWholeConversion(input, side, {std::move(labelled), convert});
  }

  Side side = Side::kValue;
  std::string name;
  std::optional<int> version;
  bool replace_nulls = false;
};

}  // namespace

absl::StatusOr<Transform> MakeSetSchemaMetadata(const TransformConfig& config) {
  using Limits = std::numeric_limits<int32_t>;
  const Options& options = config.options;
  SchemaLabeller labeller = {.side = config.side, .name = options.String("schema.name", "")};
  if (!options.String("schema.version", "").empty()) {
    ASSIGN_OR_RETURN(labeller.version,
                     options.Integer("schema.version", 0, Limits::min(), Limits::max()));
  } else if (labeller.name.empty()) {
    return options.Invalid("schema.name", "set this or schema.version");
  }
  ASSIGN_OR_RETURN(labeller.replace_nulls, ReadReplaceNulls(config, config.side));
  // Opened, the objects within an expanded payload keep the names that they had.
  return Transform{.bind = std::move(labeller), .opens = config.side};
}

}  // namespace walpost
