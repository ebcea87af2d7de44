// Kafka Connect's converters, which turn a key, a value or a header into bytes. One thread.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/arena.h"
#include "walpost/config/settings.h"
#include "walpost/model/record.h"

namespace walpost {

class SchemaRegistries;

// Where the bytes go, for the converters that name a subject after the topic.
struct Destination {
  absl::string_view topic;
  // Set by an encoder that adds headers to the record. They live as long as its bytes.
  std::span<const EncodedHeader> added_headers = {};
  // The value is null and the bytes are not wanted: the encoder only tries its schema.
  bool is_rehearsal = false;
  const Record* record = nullptr;   // Whose part the value is. Null in a rehearsal.
  bool shape_is_from_data = false;  // Other events of its table may have other schemas.
};

// Writes values of one schema. The bytes live in the arena, or where the value's own text does.
// An empty encoder stands for the commonest case: the value is text, and that text is its bytes.
using Encoder = std::function<absl::Status(const Value& value, Arena& arena,
                                           Destination& destination, NullableBytes& bytes)>;

inline absl::Status Encode(const Encoder& encoder, const Value& value, Arena& arena,
                           Destination& destination, NullableBytes& bytes) {
  if (encoder) return encoder(value, arena, destination, bytes);
  bytes = value.is_null() ? NullableBytes() : value.text();
  return absl::OkStatus();
}

// Gives the encoder for a schema, or fails if it can write no value of that schema. Every converter
// writes null bytes for a null schema, so none is asked about one.
using Converter = std::function<absl::StatusOr<Encoder>(const SchemaPtr& schema)>;

enum class ConverterRole { kKey, kValue, kHeader };

// Gives a key or a value that is not null as JsonConverter would have written it without a schema.
// An EventFault if it is not in the converter's format. Any other fault is the registry's.
using RegisteredReader = std::function<absl::StatusOr<absl::string_view>(
    absl::string_view bytes, std::span<const EncodedHeader> headers, Arena& arena)>;

// What the converters that use a schema registry need beside their own keys.
struct RegistryAccess {
  SchemaRegistries* registries = nullptr;  // Without it, they are refused.
  Options connector = Options();           // All of the connector's keys.
  bool may_add_headers = true;
  RegisteredReader* reader = nullptr;  // If set, such a converter puts its reader there.
};

// A failure is a config fault, such as a class that walpost lacks.
absl::StatusOr<Converter> MakeConverter(const ConverterSettings& settings, ConverterRole role,
                                        const RegistryAccess& access = {});

std::vector<std::string> ConverterClassNames();

// Whether this class is one of those that need a schema registry.
bool UsesRegistry(absl::string_view class_name);

}  // namespace walpost
