// SimpleHeaderConverter: scalars are bare, and the rest is close to JSON.
#include "walpost/convert/classes.h"
#include "walpost/convert/scalar_text.h"
#include "walpost/text/date_format.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

void AppendHeaderQuoted(absl::string_view text, TextWriter& out) {
  out.Append('"');
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') out.Append('\\');
    out.Append(byte);
  }
  out.Append('"');
}

void AppendHeaderNode(const JsonNode& node, TextWriter& out) {
  if (node.type == Type::kString) {
    return AppendHeaderQuoted(UnescapeJson(node.inside(), out.arena()), out);
  }
  const bool is_struct = node.type == Type::kStruct;
  if (!is_struct && node.type != Type::kArray) return AppendCompactJson(node.text, out);
  out.Append(is_struct ? '{' : '[');
  for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
    if (child != node.first_child) out.Append(',');
    if (is_struct) {
      AppendHeaderQuoted(UnescapeJson(child->key, out.arena()), out);
      out.Append(':');
    }
    AppendHeaderNode(*child, out);
  }
  out.Append(is_struct ? '}' : ']');
}

void AppendHeaderValue(const Schema& schema, const Value& value, bool embedded, TextWriter& out);

void AppendHeaderItems(const Schema& schema, std::span<const Value> items, TextWriter& out) {
  out.Append(schema.type == Type::kArray ? '[' : '{');
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) out.Append(schema.keys && i % 2 == 1 ? ':' : ',');
    if (schema.type != Type::kStruct) {
      AppendHeaderValue(schema.keys && i % 2 == 0 ? *schema.keys : *schema.items, items[i], true,
                        out);
      continue;
    }
    const Field& field = schema.fields[i];
    AppendHeaderQuoted(field.name, out);
    out.Append(':');
    AppendHeaderValue(*field.schema, items[i].is_null() ? field.schema->default_value : items[i],
                      true, out);
  }
  out.Append(schema.type == Type::kArray ? ']' : '}');
}

void AppendHeaderValue(const Schema& schema, const Value& value, bool embedded, TextWriter& out) {
  if (const std::optional<absl::Time> time = AsJavaDate(schema, value)) {
    AppendConnectDate(absl::ToUnixMillis(*time), out);
  } else if (schema.type == Type::kString && !value.is_null() && embedded) {
    AppendHeaderQuoted(value.text(), out);
  } else if (AppendScalarText(schema, value, out)) {
    return;
  } else if (schema.type == Type::kDocument) {
    const absl::StatusOr<const JsonNode*> tree = IndexJson(value.text(), out.arena());
    tree.ok() ? AppendHeaderNode(**tree, out) : AppendCompactJson(value.text(), out);
  } else if (schema.type == Type::kBytes) {
    if (embedded) out.Append('"');
    out.AppendBase64(value.text());
    if (embedded) out.Append('"');
  } else {
    AppendHeaderItems(schema, value.items(), out);
  }
}

}  // namespace

absl::StatusOr<Converter> MakeSimpleHeaderConverter(const ConverterSettings& settings,
                                                    ConverterRole role) {
  if (role != ConverterRole::kHeader) {
    return absl::InvalidArgumentError("`" + settings.key +
                                      "`: SimpleHeaderConverter writes only headers; use "
                                      "org.apache.kafka.connect.storage.StringConverter");
  }
  return [](const SchemaPtr& schema) -> absl::StatusOr<Encoder> {
    if (schema->type == Type::kString) return Encoder();
    return TextEncoder(schema, [](const Schema& root, const Value& value, TextWriter& out) {
      AppendHeaderValue(root, value, false, out);
    });
  };
}

}  // namespace walpost
