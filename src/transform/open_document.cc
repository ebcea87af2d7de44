#include "walpost/transform/open_document.h"

#include <charconv>

#include "absl/container/node_hash_map.h"
#include "walpost/base/status.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

bool StaysDocument(const JsonNode& node) {
  return node.type == Type::kArray || node.type == Type::kFloat64;
}

Value OpenedValue(const JsonNode& node, Arena& arena) {
  if (node.is_null()) return {};
  if (StaysDocument(node)) return Value::Document(node.text);
  if (node.type == Type::kString) return Value::Text(UnescapeJson(node.inside(), arena));
  if (node.type == Type::kBoolean) return Value::Boolean(node.text[0] == 't');
  if (node.type != Type::kStruct) {
    int64_t integer = 0;
    std::from_chars(node.text.data(), node.text.data() + node.text.size(), integer);
    return Value::Integer(integer);
  }
  const std::span<Value> items = arena.Allocate<Value>(node.child_count);
  const JsonNode* child = node.first_child;
  for (Value& item : items) item = OpenedValue(*std::exchange(child, child->next), arena);
  return Value::Items(items);
}

SchemaPtr OpenedSchema(const JsonNode& node, std::string name, DocumentTraits traits,
                       Scratch& scratch) {
  scratch.kept_bytes += sizeof(Schema) + node.key.size() + name.size();
  if (!StaysDocument(node) && node.type != Type::kStruct) return OptionalSchema(node.type);
  traits.is_member = true;
  traits.is_number = node.type == Type::kFloat64;
  traits.is_empty_array = node.type == Type::kArray && node.child_count == 0;
  Schema schema = {.type = StaysDocument(node) ? Type::kDocument : Type::kStruct,
                   .optional = true,
                   .name = std::move(name),
                   .document = traits};
  if (schema.type == Type::kDocument) return Share(std::move(schema));
  for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
    const absl::string_view key = UnescapeJson(child->key, scratch.arena);
    const bool is_named = child->type == Type::kStruct || child->type == Type::kArray;
    schema.fields.push_back(
        {std::string(key), OpenedSchema(*child, is_named ? MemberSchemaName(schema.name, key) : "",
                                        traits, scratch)});
  }
  return Share(std::move(schema));
}

// A member that is still a document is not an object.
bool HoldsWholeDocument(const Schema& schema) {
  if (schema.document.is_member && schema.type == Type::kDocument) return false;
  return schema.type == Type::kDocument ||
         std::any_of(schema.fields.begin(), schema.fields.end(),
                     [](const Field& field) { return HoldsWholeDocument(*field.schema); });
}

class OpeningStep final : public Step {
 public:
  OpeningStep(Shape closed, Side side, std::function<absl::Status(Record&, Arena&)> prepare)
      : closed_(std::move(closed)), side_(side), prepare_(std::move(prepare)) {}

  absl::Status Apply(Record& record, Scratch& scratch) override {
    if (prepare_) RETURN_IF_ERROR(prepare_(record, scratch.arena));
    const SchemaPtr& schema = SchemaOf(closed_, side_);
    const Value closed = ValueOf(record, side_);
    TextWriter outline(scratch.arena);
    RETURN_IF_ERROR(Open(*schema, ValueOf(record, side_), outline));
    auto shape = shapes_.find(outline.text());
    if (shape == shapes_.end()) {
      scratch.kept_bytes += outline.size();
      shape = shapes_
                  .emplace(std::string(outline.text()),
                           WithSchema(closed_, side_, Describe(schema, closed, scratch)))
                  .first;
    }
    record.shape = &shape->second;
    return absl::OkStatus();
  }

  bool IsFromData(const Shape&) const override { return true; }

 private:
  // Replaces the objects in `value` with structs, and appends all that Describe() depends on.
  static absl::Status Open(const Schema& schema, Value& value, TextWriter& outline) {
    if (!HoldsWholeDocument(schema)) return absl::OkStatus();
    outline.Append(value.is_null() ? '0' : '1');
    if (value.is_null()) return absl::OkStatus();
    if (schema.type == Type::kDocument) {
      ASSIGN_OR_RETURN(const JsonNode* root, IndexJsonShape(value.text(), outline.arena()));
      AppendOutline(*root, outline);
      value = OpenedValue(*root, outline.arena());
      return absl::OkStatus();
    }
    const std::span<Value> items = Extend(value.items(), 0, outline.arena());
    value = Value::Items(items);
    for (size_t i = 0; i < items.size(); ++i) {
      RETURN_IF_ERROR(Open(*schema.fields[i].schema, items[i], outline));
    }
    return absl::OkStatus();
  }

  // The schema of what Open() has made of `value`.
  static SchemaPtr Describe(const SchemaPtr& schema, const Value& value, Scratch& scratch) {
    if (!HoldsWholeDocument(*schema) || value.is_null()) return schema;
    if (schema->type == Type::kDocument) {
      const JsonNode& root = **IndexJsonShape(value.text(), scratch.arena);
      if (root.type == Type::kArray) return schema;
      return OpenedSchema(root, schema->name, schema->document, scratch);
    }
    Schema opened = *schema;
    for (size_t i = 0; i < opened.fields.size(); ++i) {
      opened.fields[i].schema = Describe(schema->fields[i].schema, value.items()[i], scratch);
    }
    return Share(std::move(opened));
  }

  Shape closed_;
  Side side_;
  std::function<absl::Status(Record&, Arena&)> prepare_;
  absl::node_hash_map<std::string, Shape> shapes_;
};

}  // namespace

BoundStep MakeOpeningStep(Shape closed, Side side,
                          std::function<absl::Status(Record&, Arena&)> prepare) {
  return std::make_unique<OpeningStep>(std::move(closed), side, std::move(prepare));
}

Transform MakeOpenDocuments(Side side) {
  const auto bind = [side](const Shape& input) -> BoundStep {
    const SchemaPtr& schema = SchemaOf(input, side);
    if (schema == nullptr || !HoldsWholeDocument(*schema)) return nullptr;
    return MakeOpeningStep(input, side, nullptr);
  };
  return {.bind = bind, .usage = {.kind = Usage::Kind::kForwards, .uses_key = false}};
}

}  // namespace walpost
