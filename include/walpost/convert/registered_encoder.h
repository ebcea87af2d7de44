// What the converters that use a schema registry have in common.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/convert/avro_schema.h"
#include "walpost/convert/converter.h"
#include "walpost/convert/schema_registry.h"
#include "walpost/text/text_writer.h"

namespace walpost {

// Writes values of one schema, which must outlive it.
using BodyWriter = std::function<absl::Status(const Value&, TextWriter&)>;

struct BodyFormat {
  // The schemas that these get hold no document.
  std::function<absl::StatusOr<SchemaText>(const Schema&)> describe;
  // `registered` is empty, or the registry's schema that the values are to be written in.
  std::function<absl::StatusOr<BodyWriter>(const Schema&, absl::string_view registered)> bind;
  std::optional<bool> replace_nulls;  // As in JsonStyle.
};

// Reads the keys that Confluent's and Apicurio's Avro converters share into `style`.
absl::StatusOr<BodyFormat> ReadAvroFormat(const Options& options, ConverterRole role,
                                          AvroStyle style);

// Where a record has its schema's id.
struct Framing {
  enum class Kind {
    kPrefix,   // A zero byte, and the id in `id_bytes` bytes.
    kHeaders,  // `id_header` has it in eight bytes.
    kJson,     // {"schemaId":ID,"payload":...}
  };

  Kind kind = Kind::kPrefix;
  size_t id_bytes = 4;
  std::string id_header = {};
  std::string encoding_header = {};
};

// `record` is the schema's full name, or empty if it is not a record. No name means no subject.
using SubjectStrategy = std::function<Subject(absl::string_view topic, const std::string& record)>;

// Its encoders ask the registry when they first meet a topic, or a payload of a new outline.
absl::StatusOr<Converter> MakeRegisteredConverter(const ConverterSettings& settings,
                                                  ConverterRole role, const RegistryAccess& access,
                                                  RegistrySettings registry, BodyFormat format,
                                                  Framing framing, SubjectStrategy strategy);

// The part of a Java class's name after its package, in lower case.
std::string SimpleClassName(absl::string_view name);

// A config fault if one of `keys` is set.
absl::Status RefuseConverterKeys(const Options& options,
                                 std::initializer_list<absl::string_view> keys);

}  // namespace walpost
