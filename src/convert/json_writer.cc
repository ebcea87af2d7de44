#include "walpost/convert/json_writer.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/text/json_text.h"

namespace walpost {
namespace {

// In the order of Type.
constexpr absl::string_view kJsonTypeWords[] = {"boolean", "int8",  "int16",  "int32",
                                                "int64",   "float", "double", "string",
                                                "bytes",   "array", "map",    "struct"};

void AppendTextMember(absl::string_view label, absl::string_view text, TextWriter& out) {
  if (text.empty()) return;
  out.Append(label);
  AppendJsonString(text, out);
}

absl::Status AppendSchemaMembers(const Schema& schema, const JsonStyle& style, TextWriter& out);

absl::Status AppendInnerSchemas(const Schema& schema, const JsonStyle& style, TextWriter& out) {
  if (schema.type == Type::kStruct) {
    out.Append(",\"fields\":[");
    for (const Field& field : schema.fields) {
      out.Append(&field == schema.fields.data() ? "{" : ",{");
      RETURN_IF_ERROR(AppendSchemaMembers(*field.schema, style, out));
      AppendTextMember(",\"field\":", field.name, out);
      out.Append('}');
    }
    out.Append(']');
  }
  if (schema.keys) {
    out.Append(",\"keys\":");
    RETURN_IF_ERROR(AppendJsonSchema(*schema.keys, style, out));
  }
  if (!schema.items) return absl::OkStatus();
  out.Append(schema.keys ? ",\"values\":" : ",\"items\":");
  return AppendJsonSchema(*schema.items, style, out);
}

absl::Status AppendSchemaMembers(const Schema& schema, const JsonStyle& style, TextWriter& out) {
  CHECK(schema.type != Type::kDocument);
  AppendTextMember("\"type\":", kJsonTypeWords[static_cast<int>(schema.type)], out);
  RETURN_IF_ERROR(AppendInnerSchemas(schema, style, out));
  out.Append(schema.optional ? ",\"optional\":true" : ",\"optional\":false");
  AppendTextMember(",\"name\":", schema.name, out);
  if (schema.version) {
    out.Append(",\"version\":");
    out.AppendInteger(*schema.version);
  }
  AppendTextMember(",\"doc\":", schema.doc, out);
  for (const auto& parameter : schema.parameters) {
    out.Append(&parameter == schema.parameters.data() ? ",\"parameters\":{" : ",");
    AppendJsonString(parameter.first, out);
    out.Append(':');
    AppendJsonString(parameter.second, out);
  }
  if (!schema.parameters.empty()) out.Append('}');
  if (schema.default_value.is_null()) return absl::OkStatus();
  out.Append(",\"default\":");
  return JsonValueWriter(schema, style).Append(schema.default_value, out);
}

}  // namespace

absl::Status AppendJsonSchema(const Schema& schema, const JsonStyle& style, TextWriter& out) {
  out.Append('{');
  RETURN_IF_ERROR(AppendSchemaMembers(schema, style, out));
  out.Append('}');
  return absl::OkStatus();
}

JsonValueWriter::JsonValueWriter(const Schema& schema, const JsonStyle& style)
    : type_(schema.type), optional_(schema.optional) {
  if (style.replace_nulls.value_or(!optional_ || schema.null_means_default)) {
    instead_of_null_ = schema.default_value;
  }
  if (style.numeric_decimals) numeric_scale_ = schema.DecimalScale();
  Arena arena;
  for (const Field& field : schema.fields) {
    TextWriter label(arena);
    AppendJsonString(field.name, label);
    children_.emplace_back(*field.schema, style).label_ = absl::StrCat(label.text(), ":");
    arena.Reset();
  }
  if (schema.keys) children_.emplace_back(*schema.keys, style);
  if (schema.items) children_.emplace_back(*schema.items, style);
}

absl::Status JsonValueWriter::Append(const Value& value, TextWriter& out) const {
  const JsonValueWriter* failed = Write(value, out);
  if (failed == nullptr) return absl::OkStatus();
  return EventFault(failed->label_.empty() ? "a value" : "the field ",
                    absl::StripSuffix(failed->label_, ":"),
                    " is null, but its schema requires a value");
}

const JsonValueWriter* JsonValueWriter::Write(const Value& value, TextWriter& out) const {
  switch (value.kind()) {
    case Value::Kind::kNull:
      if (!instead_of_null_.is_null()) return Write(instead_of_null_, out);
      if (!optional_) return this;
      out.Append("null");
      break;
    case Value::Kind::kBoolean:
      out.Append(value.boolean() ? "true" : "false");
      break;
    case Value::Kind::kInteger:
      out.AppendInteger(value.integer());
      break;
    case Value::Kind::kReal:
      WriteReal(value.real(), out);
      break;
    case Value::Kind::kText:
      if (type_ == Type::kString) {
        AppendJsonString(value.text(), out);
      } else if (numeric_scale_) {
        out.AppendDecimal(value.text(), *numeric_scale_);
      } else {
        out.Append('"');
        out.AppendBase64(value.text());
        out.Append('"');
      }
      break;
    case Value::Kind::kItems:
      return type_ == Type::kMap ? WriteMap(value.items(), out) : WriteItems(value.items(), out);
    case Value::Kind::kDocument:
      AppendCompactJson(value.text(), out);
      break;
  }
  return nullptr;
}

void JsonValueWriter::WriteReal(double real, TextWriter& out) const {
  const bool quoted = !std::isfinite(real);
  if (quoted) out.Append('"');
  if (type_ == Type::kFloat32) {
    out.AppendFloat(static_cast<float>(real));
  } else {
    out.AppendDouble(real);
  }
  if (quoted) out.Append('"');
}

const JsonValueWriter* JsonValueWriter::WriteItems(std::span<const Value> items,
                                                   TextWriter& out) const {
  const bool is_struct = type_ == Type::kStruct;
  out.Append(is_struct ? '{' : '[');
  for (size_t i = 0; i < items.size(); ++i) {
    const JsonValueWriter& child = children_[is_struct ? i : 0];
    if (i > 0) out.Append(',');
    out.Append(child.label_);
    if (const JsonValueWriter* failed = child.Write(items[i], out)) return failed;
  }
  out.Append(is_struct ? '}' : ']');
  return nullptr;
}

// The only maps that PostgreSQL yields are hstores, whose keys are strings.
const JsonValueWriter* JsonValueWriter::WriteMap(std::span<const Value> items,
                                                 TextWriter& out) const {
  out.Append('{');
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) out.Append(i % 2 == 0 ? ',' : ':');
    if (const JsonValueWriter* failed = children_[i % 2].Write(items[i], out)) return failed;
  }
  out.Append('}');
  return nullptr;
}

}  // namespace walpost
