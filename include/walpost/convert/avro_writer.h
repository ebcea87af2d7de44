// Values in Avro's binary encoding.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/convert/avro_schema.h"
#include "walpost/convert/avro_type.h"
#include "walpost/text/text_writer.h"

namespace walpost {

// Writes the values of one Connect schema, which must outlive it, as one Avro type.
class AvroWriter {
 public:
  enum class Fields {
    kSame,    // The type was made from the schema, and so must have just its fields.
    kByName,  // A field that the type lacks is left out, and one that only it has gets its default.
    kAllByName,  // For a key, where leaving a field out would give two rows one key.
  };

  // A TableFault names the field that the type cannot hold.
  static absl::StatusOr<AvroWriter> Bind(const Schema& schema, const AvroType& type,
                                         const AvroStyle& style, Fields fields);

  // Fails on a null or a symbol that the type does not allow.
  absl::Status Append(const Value& value, TextWriter& out) const;

 private:
  class Binder;

  // Returns the writer that met such a value, or null if all went well.
  const AvroWriter* Write(const Value& value, TextWriter& out) const;
  const AvroWriter* WriteRecord(std::span<const Value> items, TextWriter& out) const;
  const AvroWriter* WriteBlock(std::span<const Value> items, TextWriter& out) const;

  AvroType::Kind kind_ = AvroType::Kind::kNull;
  int null_branch_ = -1;   // In a union, or else negative.
  int value_branch_ = -1;  // The same.
  int source_ = -1;        // Which of its struct's fields this writes. Negative for `constant_`.
  Value instead_of_null_;
  std::vector<AvroWriter> children_;  // Fields, elements, or a map's keys and values.
  std::string constant_;
  std::vector<std::string> symbols_;
  std::string path_;
};

}  // namespace walpost
