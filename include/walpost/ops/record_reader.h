// Looks inside records, to compare them. Its hashes hold within one process. One thread.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/arena.h"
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
  // Gives the JSON that some bytes stand for, or the same bytes if they are not of its format.
  using Decoder = std::function<absl::StatusOr<absl::string_view>(absl::string_view, Arena&)>;

  RecordReader() = default;
  RecordReader(Decoder key, Decoder value) : key_(std::move(key)), value_(std::move(value)) {}

  // Ends the life of all that the calls below have returned.
  void Reset() { arena_.Reset(); }
  Arena& arena() { return arena_; }

  // The data without its schema, which changes with the table while the data does not.
  absl::StatusOr<NullableBytes> Key(const EncodedRecord& record) { return Open(key_, record.key); }
  absl::StatusOr<NullableBytes> Value(const EncodedRecord& record) {
    return Open(value_, record.value);
  }
  // Text that is not JSON counts as one string, and no text as null.
  const JsonNode& Index(NullableBytes text);

 private:
  absl::StatusOr<NullableBytes> Open(const Decoder& decoder, NullableBytes bytes);
  absl::string_view WithoutSchema(absl::string_view text);

  Decoder key_;
  Decoder value_;
  Arena arena_;
  std::vector<std::string> openings_;  // The latest texts that came before a payload.
};

}  // namespace walpost
