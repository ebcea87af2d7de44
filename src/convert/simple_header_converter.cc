// SimpleHeaderConverter: scalars are bare, and the rest is close to JSON.
#include "walpost/convert/classes.h"
#include "walpost/convert/scalar_text.h"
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

// Connect picks the form by the instant, not by the schema.
void AppendHeaderDate(absl::Time time, TextWriter& out) {
  constexpr int64_t kDayMs = 86'400'000;
  const int64_t ms = absl::ToUnixMillis(time);
  const char* format = ms < kDayMs        ? "%H:%M:%E3SZ"
                       : ms % kDayMs == 0 ? "%E4Y-%m-%d"
                                          : "%E4Y-%m-%dT%H:%M:%E3SZ";
  out.Append(absl::FormatTime(format, time, absl::UTCTimeZone()));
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
    AppendHeaderDate(*time, out);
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
