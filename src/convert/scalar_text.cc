#include "walpost/convert/scalar_text.h"

namespace walpost {

bool AppendScalarText(const Schema& schema, const Value& value, TextWriter& out) {
  if (value.is_null()) {
    out.Append("null");
  } else if (value.kind() == Value::Kind::kInteger) {
    out.AppendInteger(value.integer());
  } else if (schema.type == Type::kBoolean) {
    out.Append(value.boolean() ? "true" : "false");
  } else if (schema.type == Type::kFloat32) {
    out.AppendFloat(static_cast<float>(value.real()));
  } else if (schema.type == Type::kFloat64) {
    out.AppendDouble(value.real());
  } else if (schema.type == Type::kString) {
    out.Append(value.text());
  } else if (const std::optional<int> scale = schema.DecimalScale()) {
    out.AppendDecimal(value.text(), *scale);
  } else {
    return false;
  }
  return true;
}

std::optional<absl::Time> AsJavaDate(const Schema& schema, const Value& value) {
  if (value.kind() != Value::Kind::kInteger || schema.name.empty()) return std::nullopt;
  if (schema.name == kDateName) return absl::UnixEpoch() + absl::Hours(24) * value.integer();
  if (schema.name != kTimeName && schema.name != kTimestampName) return std::nullopt;
  return absl::FromUnixMillis(value.integer());
}

Encoder TextEncoder(SchemaPtr schema, void (*append)(const Schema&, const Value&, TextWriter&)) {
  return [schema = std::move(schema), append](const Value& value, Arena& arena, Destination&,
                                              NullableBytes& bytes) {
    bytes.reset();
    if (value.is_null()) return absl::OkStatus();
    TextWriter out(arena);
    append(*schema, value, out);
    bytes = out.text();
    return absl::OkStatus();
  };
}

}  // namespace walpost
