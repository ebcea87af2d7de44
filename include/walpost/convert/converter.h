// Kafka Connect's converters, which turn a key, a value or a header into bytes. One thread.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/arena.h"
#include "walpost/config/settings.h"
#include "walpost/model/record.h"

namespace walpost {

// Writes values of one schema. The bytes live in the arena, or where the value's own text does.
// An empty encoder stands for the commonest case: the value is text, and that text is its bytes.
using Encoder = std::function<absl::Status(const Value& value, Arena& arena, NullableBytes& bytes)>;

inline absl::Status Encode(const Encoder& encoder, const Value& value, Arena& arena,
                           NullableBytes& bytes) {
  if (encoder) return encoder(value, arena, bytes);
  bytes = value.is_null() ? NullableBytes() : value.text();
  return absl::OkStatus();
}

// Gives the encoder for a schema, or fails if it can write no value of that schema. Every converter
// writes null bytes for a null schema, so none is asked about one.
using Converter = std::function<absl::StatusOr<Encoder>(const SchemaPtr& schema)>;

enum class ConverterRole { kKey, kValue, kHeader };

// A failure is a config fault, such as a class that walpost lacks.
absl::StatusOr<Converter> MakeConverter(const ConverterSettings& settings, ConverterRole role);

std::vector<std::string> ConverterClassNames();

}  // namespace walpost
