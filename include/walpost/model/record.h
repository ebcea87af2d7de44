// A record before and after conversion, and the shape that a run of records shares.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "walpost/model/schema.h"
#include "walpost/model/value.h"

namespace walpost {

class Arena;

// What is the same for all records of one kind from one table. Transforms and converters bind to a
// shape once and then work by index. A null schema goes with a null value: a tombstone, or no key.
struct Shape {
  SchemaPtr key;
  SchemaPtr value;
  std::vector<Field> headers;
};
using ShapePtr = std::shared_ptr<const Shape>;

// Valid until the arena is reset or the source's buffer moves on.
struct Record {
  const Shape* shape = nullptr;  // Owned by whatever made or last reshaped the record.
  absl::string_view topic;
  std::optional<int32_t> partition;
  std::optional<int64_t> timestamp_ms;
  Value key;
  Value value;
  std::span<const Value> headers;  // One for each of shape->headers.
};

using NullableBytes = std::optional<absl::string_view>;

struct EncodedHeader {
  absl::string_view name;
  NullableBytes value;
};

// Exactly what goes to Kafka.
struct EncodedRecord {
  absl::string_view topic;
  std::optional<int32_t> partition;
  std::optional<int64_t> timestamp_ms;
  NullableBytes key;
  NullableBytes value;
  std::span<const EncodedHeader> headers;
  // Where the value may lie, so that a huge one can be kept without a copy.
  const Arena* arena = nullptr;
};

}  // namespace walpost
