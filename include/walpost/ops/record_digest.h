#pragma once

#include <cstdint>
#include <optional>

#include "walpost/base/arena.h"
#include "walpost/model/record.h"

namespace walpost {

// Hashes of a record, to compare within one process.
struct RecordDigest {
  // Without `whole`, the content is the key alone.
  static RecordDigest Of(const EncodedRecord& record, bool whole, Arena& arena);

  std::optional<uint64_t> id;  // Of the topic and the header "id", if there is one.
  uint64_t key = 0;            // Of the topic and the key.
  // Of the key, the value and the headers, less what differs from run to run or between walpost and
  // Debezium: context and trace headers, and the schema around a JSON value.
  uint64_t content = 0;
  bool replayed = false;
};

}  // namespace walpost
