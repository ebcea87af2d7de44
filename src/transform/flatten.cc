// Flatten: puts the fields of nested structs into the outermost one, under joined names.
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

// One field of the input, and where its values go.
struct FlatNode {
  void Fill(const Value& value, std::span<Value> flat) const {
    if (place) {
      flat[*place] = value.is_null() ? instead_of_null : value;
    } else if (!value.is_null()) {
      for (size_t i = 0; i < children.size(); ++i) children[i].Fill(value.items()[i], flat);
    }
  }

  std::optional<size_t> place;  // Unset for a struct.
  Value instead_of_null;
  std::vector<FlatNode> children;
};

struct Flattener {
  absl::StatusOr<FlatNode> Plan(const Schema& schema, const std::string& name, bool optional,
                                std::vector<Field>& fields) const {
    FlatNode node;
    optional |= schema.optional;
    if (schema.type == Type::kMap)
      return TableFault("the map '", name, "' cannot be flattened; set hstore.handling.mode=json");
    if (schema.type != Type::kStruct) {
      node.place = fields.size();
      if (replace_nulls || schema.null_means_default) node.instead_of_null = schema.default_value;
      Schema leaf = schema;
      leaf.optional = optional;
      fields.push_back({name, Share(std::move(leaf))});
    }
    for (const Field& field : schema.fields) {
      const std::string joined = name.empty() ? field.name : name + delimiter + field.name;
      ASSIGN_OR_RETURN(node.children.emplace_back(), Plan(*field.schema, joined, optional, fields));
    }
    return node;
  }

  BoundStep operator()(const Shape& input) const { return UnlessNull(side, Bind(input)); }

  BoundStep Bind(const Shape& input) const {
    if (SchemaOf(input, side) == nullptr) return nullptr;
    ASSIGN_OR_RETURN(const Schema* schema, RequireStruct(input, side));
    std::vector<Field> fields;
    ASSIGN_OR_RETURN(FlatNode root, Plan(*schema, "", false, fields));
    absl::flat_hash_set<std::string> names;
    for (const Field& field : fields) {
      if (!names.insert(field.name).second)
        return TableFault("two fields would be named '", field.name, "'; change `delimiter`");
    }
    return MakeStructStep(input, side, StructLike(*schema, std::move(fields)),
                          [root = std::move(root), count = names.size()](
                              std::span<const Value> items, const Record&, Arena& arena) {
                            const std::span<Value> flat = arena.Allocate<Value>(count);
                            root.Fill(Value::Items(items), flat);
                            return flat;
                          });
  }

  Side side = Side::kValue;
  std::string delimiter;
  bool replace_nulls = false;
};

}  // namespace

absl::StatusOr<Transform> MakeFlatten(const TransformConfig& config) {
  const Flattener flattener = {config.side, config.options.String("delimiter", "."),
                               config.side == Side::kKey || config.replace_nulls};
  Transform transform = {.bind = flattener, .opens = config.side};
  if (config.side == Side::kValue) transform.joins_names_with = flattener.delimiter;
  return transform;
}

}  // namespace walpost
