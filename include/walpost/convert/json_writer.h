// Values and schemas in the form that Connect's JsonConverter gives them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "walpost/model/schema.h"
#include "walpost/text/text_writer.h"

namespace walpost {

struct JsonStyle {
  bool numeric_decimals = false;
  // Whether a null becomes its schema's default. Unset: not where it is a column's NULL.
  std::optional<bool> replace_nulls;
};

// Writes the values of one schema, which must outlive it.
class JsonValueWriter {
 public:
  JsonValueWriter(const Schema& schema, const JsonStyle& style);

  // Fails on a null that the schema does not allow.
  absl::Status Append(const Value& value, TextWriter& out) const;

 private:
  // Returns the writer that met a forbidden null, or null if all went well.
  const JsonValueWriter* Write(const Value& value, TextWriter& out) const;
  const JsonValueWriter* WriteItems(std::span<const Value> items, TextWriter& out) const;
  const JsonValueWriter* WriteMap(std::span<const Value> items, TextWriter& out) const;
  void WriteReal(double real, TextWriter& out) const;

  Type type_;
  bool optional_;
  Value instead_of_null_;
  std::optional<int> numeric_scale_;
  std::string label_;                      // Of a struct's field: its quoted name and a colon.
  std::vector<JsonValueWriter> children_;  // Fields, elements, or a map's keys and values.
};

// `schema` holds no document.
absl::Status AppendJsonSchema(const Schema& schema, const JsonStyle& style, TextWriter& out);

}  // namespace walpost
