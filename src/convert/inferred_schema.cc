#include "walpost/convert/inferred_schema.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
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

// Each object of an array gets a null for every member that only the others have.
constexpr size_t kMostPaddedMembers = 1 << 20;

// False once the values outnumber `allowance`.
bool ValueOfNode(const JsonNode& node, const Schema& schema, Value& value, size_t& allowance,
                 Arena& arena) {
  if (node.is_null()) {
    value = {};
  } else if (schema.type == Type::kString) {
    value = Value::Text(UnescapeJson(node.inside(), arena));
  } else if (schema.type == Type::kBoolean) {
    value = Value::Boolean(node.text[0] == 't');
  } else if (double real = 0; schema.type == Type::kFloat64) {
    value = Value::Real(absl::SimpleAtod(node.text, &real) ? real : 0);
  } else if (int64_t integer = 0; schema.type < Type::kFloat32) {
    value = Value::Integer(absl::SimpleAtoi(node.text, &integer) ? integer : 0);
  } else {
    const bool is_array = schema.type == Type::kArray;
    const size_t count = is_array ? node.child_count : schema.fields.size();
    if (count > allowance) return false;
    allowance -= count;
    const std::span<Value> items = arena.Allocate<Value>(count);
    size_t index = 0;
    for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
      // Members mostly come in the order of the fields, each of which some object has.
      const absl::string_view key = UnescapeJson(child->key, arena);
      while (!is_array && schema.fields[index % count].name != key) ++index;
      const Schema& inner = is_array ? *schema.items : *schema.fields[index % count].schema;
      if (!ValueOfNode(*child, inner, items[index++ % count], allowance, arena)) return false;
    }
    value = Value::Items(items);
  }
  return true;
}

}  // namespace

InferredSchema InferSchema(const JsonNode& document, absl::string_view name, Arena& arena) {
  InferredSchema inferred;
  JsonPlace root;
  if (root.Absorb(document, inferred.widened, arena)) {
    inferred.schema = root.ToSchema(std::string(name), false);
  }
  return inferred;
}

SchemaPtr ResolveDocuments(const SchemaPtr& schema, const Value& value, Arena& arena) {
  if (schema->type == Type::kDocument) {
    const auto tree = IndexJsonShape(value.is_null() ? "null" : value.text(), arena);
    return tree.ok() ? InferSchema(**tree, schema->name, arena).schema : nullptr;
  }
  if (!schema->HoldsDocument()) return schema;
  Schema resolved = *schema;
  for (size_t i = 0; i < resolved.fields.size(); ++i) {
    SchemaPtr& field = resolved.fields[i].schema;
    field = ResolveDocuments(field, value.is_null() ? value : value.items()[i], arena);
    if (field == nullptr) return nullptr;
  }
  return Share(std::move(resolved));
}

void AppendDocumentOutlines(const Schema& schema, const Value& value, TextWriter& out) {
  if (value.is_null()) return out.Append('0');
  if (schema.type == Type::kDocument) {
    const auto tree = IndexJsonShape(value.text(), out.arena());
    return tree.ok() ? AppendOutline(**tree, out) : out.Append('!');
  }
  for (size_t i = 0; i < schema.fields.size(); ++i) {
    const Schema& field = *schema.fields[i].schema;
    if (field.HoldsDocument()) AppendDocumentOutlines(field, value.items()[i], out);
  }
}

absl::Status ExpandDocuments(const Schema& schema, const Schema& resolved, Value& value,
                             Arena& arena) {
  if (value.is_null() || !schema.HoldsDocument()) return absl::OkStatus();
  if (schema.type == Type::kDocument) {
    ASSIGN_OR_RETURN(const JsonNode* tree, IndexJson(value.text(), arena));
    size_t allowance = kMostPaddedMembers + value.text().size();
    if (ValueOfNode(*tree, resolved, value, allowance, arena)) return absl::OkStatus();
    return EventFault("the objects in an array of its payload differ too much to share a schema");
  }
  const std::span<Value> items = arena.Allocate<Value>(schema.fields.size());
  for (size_t i = 0; i < items.size(); ++i) {
    items[i] = value.items()[i];
    RETURN_IF_ERROR(
        ExpandDocuments(*schema.fields[i].schema, *resolved.fields[i].schema, items[i], arena));
  }
  value = Value::Items(items);
  return absl::OkStatus();
}

}  // namespace walpost
