// Looks inside records, to compare them. Its hashes hold within one process. One thread.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/arena.h"
#include "walpost/convert/converter.h"
#include "walpost/model/record.h"
#include "walpost/text/json_tree.h"

namespace walpost {

uint64_t HashBytes(NullableBytes bytes);
uint64_t FoldHash(uint64_t state, uint64_t hash);

// False for the headers that differ from run to run, or between walpost and Debezium.
bool IsComparedHeader(absl::string_view name);

// The start of `text`, fit to show to a person.
std::string Excerpt(absl::string_view text);

// One part of a record that is not what its row yields.
struct Difference {
  std::string part;  // "key", "value", "value after.price" or "header NAME".
  // Empty unless a person has asked for values.
  std::string in_row;
  std::string in_record;
};

class RecordReader {
 public:
  RecordReader() = default;
  // Either is empty if its converter uses no schema registry.
  RecordReader(RegisteredReader key, RegisteredReader value)
      : key_(std::move(key)), value_(std::move(value)) {}

  // Ends the life of all that the calls below have returned.
  void Reset() { arena_.Reset(); }
  bool decodes_keys() const { return key_ != nullptr; }
  Arena& arena() { return arena_; }

  // The data without its schema, which changes with the table while the data does not. Avro comes
  // as JSON. An error is the registry's: bytes that cannot be decoded come as they are.
  absl::StatusOr<NullableBytes> Key(const EncodedRecord& record) {
    return Open(key_, record.key, record);
  }
  absl::StatusOr<NullableBytes> Value(const EncodedRecord& record) {
    return Open(value_, record.value, record);
  }
  // Text that is not JSON counts as one string, and no text as null.
  const JsonNode& Index(NullableBytes text);

 private:
  absl::StatusOr<NullableBytes> Open(const RegisteredReader& decoder, NullableBytes bytes,
                                     const EncodedRecord& record);
  absl::string_view WithoutSchema(absl::string_view text);

  RegisteredReader key_;
  RegisteredReader value_;
  Arena arena_;
  std::vector<std::string> openings_;  // The latest texts that came before a payload.
};

}  // namespace walpost
