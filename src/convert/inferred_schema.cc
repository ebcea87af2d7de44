#include "walpost/convert/inferred_schema.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "walpost/text/json_text.h"

namespace walpost {
namespace {

// All the values seen at one path of a document.
class JsonPlace {
 public:
  // False if no one type covers `node` and the values before it.
  bool Absorb(const JsonNode& node, bool& widened, Arena& arena) {
    ++values_;
    if (node.is_null()) {
      ++nulls_;
      return true;
    }
    if (type_ == Type::kBytes) type_ = node.type;
    if (type_ != node.type) {
      if (!IsNumber(type_) || !IsNumber(node.type)) return false;
      type_ = std::max(type_, node.type);
      widened = true;
    }
    for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
      if (type_ == Type::kStruct && child->key.empty()) return false;
      if (!Child(UnescapeJson(child->key, arena)).Absorb(*child, widened, arena)) return false;
    }
    return true;
  }

  SchemaPtr ToSchema(const std::string& name, bool is_element) const {
    Schema schema = {.type = type_, .optional = true};
    if (type_ == Type::kArray && children_.empty()) {
      schema.items = OptionalSchema(Type::kString);
    } else if (type_ == Type::kArray) {
      // Debezium forgets the path on the way into an array of arrays.
      const JsonPlace& elements = *children_[0].second;
      schema.items = elements.ToSchema(elements.type_ == Type::kStruct ? name : "", true);
    } else if (type_ == Type::kStruct) {
      schema.name = name;
      // It also forgets that an element is optional when it merges objects that differ.
      schema.optional = !is_element || nulls_ > 0 || !MembersDiffer();
      for (const auto& [key, member] : children_) {
        const bool is_named = !member->children_.empty() || member->type_ == Type::kStruct;
        schema.fields.push_back(
            {std::string(key),
             member->ToSchema(is_named ? MemberSchemaName(name, key) : "", false)});
      }
    }
    return Share(std::move(schema));
  }

 private:
  static bool IsNumber(Type type) { return type >= Type::kInt32 && type <= Type::kFloat64; }

  // An array's elements share the child with the empty key.
  JsonPlace& Child(absl::string_view key) {
    JsonPlace*& child = by_key_[key];
    if (child == nullptr)
      child = children_.emplace_back(key, std::make_unique<JsonPlace>()).second.get();
    return *child;
  }

  bool MembersDiffer() const {
    return std::any_of(children_.begin(), children_.end(), [&](const auto& child) {
      const JsonPlace& member = *child.second;
      return member.values_ < values_ || (member.nulls_ > 0 && member.nulls_ < member.values_);
    });
  }

  Type type_ = Type::kBytes;
  size_t values_ = 0;
  size_t nulls_ = 0;
  std::vector<std::pair<absl::string_view, std::unique_ptr<JsonPlace>>> children_;
  absl::flat_hash_map<absl::string_view, JsonPlace*> by_key_;
};

}  // namespace

InferredSchema InferSchema(const JsonNode& document, absl::string_view name, Arena& arena) {
  InferredSchema inferred;
  JsonPlace root;
  if (root.Absorb(document, inferred.widened, arena)) {
    inferred.schema = root.ToSchema(std::string(name), false);
  }
  return inferred;
}

}  // namespace walpost
