// Kafka Connect's data model: schemas, which are built once, and values, which cost nothing to
// copy.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"
#include "walpost/model/value.h"

namespace walpost {

enum class Type : uint8_t {
  kBoolean,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat32,
  kFloat64,
  kString,
  kBytes,
  kArray,
  kMap,
  kStruct,
  // An expanded payload, whose schema differs from row to row and is worked out only on demand.
  kDocument,
};

struct Schema;
using SchemaPtr = std::shared_ptr<const Schema>;

struct Field {
  std::string name;
  SchemaPtr schema;
};

// What is known of a document before it is read. Its schema's name is that of its root struct.
struct DocumentTraits {
  bool is_member = false;  // It comes of taking a payload apart; also set on the structs that do.
  bool is_number = false;
  bool is_empty_array = false;
  // Whether the config asks to keep what Debezium would otherwise drop. Only keys care.
  bool keeps_nulls = false;
  bool keeps_empty_arrays = false;
};

struct Schema {
  Type type = Type::kString;
  bool optional = false;
  std::string name;
  std::optional<int> version;
  std::string doc;
  std::vector<std::pair<std::string, std::string>> parameters;
  Value default_value;                    // Null if there is none.
  std::shared_ptr<Arena> default_memory;  // Keeps what `default_value` points to.
  // A converter writes the default in place of null unless the config tells it not to. Elsewhere it
  // does so only when told to.
  bool null_means_default = false;
  std::vector<Field> fields;  // Of a struct.
  SchemaPtr keys;             // Of a map.
  SchemaPtr items;            // An array's elements, or a map's values.
  DocumentTraits document;

  // The index of the field called exactly `field_name`.
  std::optional<int> Find(absl::string_view field_name) const;

  // A decimal's parameter "scale". Unset for every other schema.
  std::optional<int> DecimalScale() const;

  // Whether this is a document, or a struct with one somewhere inside.
  bool HoldsDocument() const;
};

SchemaPtr Share(Schema schema);
SchemaPtr RequiredSchema(Type type);
SchemaPtr OptionalSchema(Type type);

// Connect's own logical types, which converters treat specially. A decimal's value is bytes: the
// unscaled number in big-endian two's complement, with the parameter "scale". The others are
// integers.
inline constexpr char kDecimalName[] = "org.apache.kafka.connect.data.Decimal";
inline constexpr char kDateName[] = "org.apache.kafka.connect.data.Date";
inline constexpr char kTimeName[] = "org.apache.kafka.connect.data.Time";
inline constexpr char kTimestampName[] = "org.apache.kafka.connect.data.Timestamp";

}  // namespace walpost
