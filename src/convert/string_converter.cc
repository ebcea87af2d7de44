// StringConverter, which writes what Java's toString() gives.
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/convert/classes.h"
#include "walpost/convert/inferred_schema.h"
#include "walpost/convert/scalar_text.h"
#include "walpost/model/schemaless.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

void AppendNodeToString(const JsonNode& node, TextWriter& out) {
  if (node.type == Type::kString) return out.Append(UnescapeJson(node.inside(), out.arena()));
  const bool is_struct = node.type == Type::kStruct;
  if (!is_struct && node.type != Type::kArray) return AppendCompactJson(node.text, out);
  out.Append(is_struct ? "Struct{" : "[");
  bool first = true;
  for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
    if (is_struct && child->is_null()) continue;
    if (!std::exchange(first, false)) out.Append(is_struct ? "," : ", ");
    if (is_struct) {
      out.Append(UnescapeJson(child->key, out.arena()));
      out.Append('=');
    }
    AppendNodeToString(*child, out);
  }
  out.Append(is_struct ? '}' : ']');
}

// A document that Debezium cannot make into a struct stays the text that it was.
void AppendDocumentToString(absl::string_view json, bool is_payload, TextWriter& out) {
  const absl::StatusOr<const JsonNode*> tree = IndexJson(json, out.arena());
  if (!tree.ok() || (is_payload && (*tree)->type == Type::kArray)) return out.Append(json);
  const InferredSchema inferred = InferSchema(**tree, "", out.arena());
  if (inferred.schema == nullptr || inferred.widened) return out.Append(json);
  AppendNodeToString(**tree, out);
}

// Java prints a bytea's length alone, and the address of any other bytes. The bytes themselves
// stand in for that address.
void AppendBytesToString(absl::string_view bytes, bool is_column, TextWriter& out) {
  if (!is_column) return out.Append(absl::StrCat("[B@", absl::BytesToHexString(bytes)));
  out.Append(
      absl::StrCat("java.nio.HeapByteBuffer[pos=0 lim=", bytes.size(), " cap=", bytes.size(), "]"));
}

void AppendToString(const Schema& schema, const Value& value, const Schema* parent,
                    TextWriter& out);

void AppendItemsToString(const Schema& schema, std::span<const Value> items, TextWriter& out) {
  const bool has_fields = schema.type == Type::kStruct;
  const bool is_struct = has_fields && schema.name != kSchemalessName;
  out.Append(is_struct ? "Struct{" : schema.type == Type::kArray ? "[" : "{");
  bool first = true;
  for (size_t i = 0; i < items.size(); ++i) {
    if (is_struct && items[i].is_null()) continue;
    const bool is_key = schema.keys && i % 2 == 0;
    if (!std::exchange(first, false)) {
      out.Append(is_struct ? "," : schema.keys && !is_key ? "=" : ", ");
    }
    if (has_fields) {
      out.Append(schema.fields[i].name);
      out.Append('=');
    }
    const SchemaPtr& item = has_fields ? schema.fields[i].schema
                            : is_key   ? schema.keys
                                       : schema.items;
    AppendToString(*item, items[i], &schema, out);
  }
  out.Append(schema.type == Type::kArray ? ']' : '}');
}

void AppendToString(const Schema& schema, const Value& value, const Schema* parent,
                    TextWriter& out) {
  if (const std::optional<absl::Time> time = AsJavaDate(schema, value)) {
    out.Append(absl::FormatTime("%a %b %d %H:%M:%S UTC %Y", *time, absl::UTCTimeZone()));
  } else if (AppendScalarText(schema, value, out)) {
    return;
  } else if (schema.type == Type::kDocument) {
    AppendDocumentToString(value.text(), !schema.document.is_member, out);
  } else if (schema.type == Type::kBytes) {
    const bool in_debezium_type =
        parent != nullptr && absl::StartsWith(parent->name, "io.debezium.");
    AppendBytesToString(value.text(), schema.name.empty() && !in_debezium_type, out);
  } else {
    AppendItemsToString(schema, value.items(), out);
  }
}

}  // namespace

absl::StatusOr<Converter> MakeStringConverter(const ConverterSettings& settings, ConverterRole) {
  for (const char* key : {"converter.encoding", "serializer.encoding"}) {
    RETURN_IF_ERROR(settings.options.Word(key, "", {"utf-8", "utf8"}).status());
  }
  auto warned = std::make_shared<bool>(false);
  return [warned, key = settings.key](const SchemaPtr& schema) -> absl::StatusOr<Encoder> {
    if (schema->type == Type::kString) return Encoder();
    if (schema->type == Type::kBytes && schema->name.empty() && !std::exchange(*warned, true)) {
      LogWarning("`", key, "`: StringConverter writes only the length of a bytea, as it does in ",
                 "Kafka Connect; use io.debezium.converters.BinaryDataConverter to send its bytes");
    }
    return TextEncoder(schema, [](const Schema& root, const Value& value, TextWriter& out) {
      AppendToString(root, value, nullptr, out);
    });
  };
}

}  // namespace walpost
