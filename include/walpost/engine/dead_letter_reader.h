// Reads back what engine/dead_letter.h writes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/model/change.h"
#include "walpost/model/record.h"

namespace walpost {

inline constexpr char kDeadLetterIdHeader[] = "walpost.event.id";

// The value of the last header of that name.
NullableBytes FindHeader(const EncodedRecord& record, absl::string_view name);

struct StoredLetter {
  static absl::StatusOr<StoredLetter> Parse(absl::string_view json);

  Provenance provenance;
  std::optional<Operation> operation;  // Unset for a logical message.
  std::string table;                   // With its schema.
  std::vector<KeptCell> before;
  std::vector<KeptCell> after;
  std::string prefix;
  std::string content;
};

// Puts letters together from their parts.
class LetterJoiner {
 public:
  // The letter's JSON, if `record` completes one. A letter that was cut short by a crash, and a
  // record that is no dead letter, yield nothing.
  std::optional<std::string> Add(const EncodedRecord& record);

 private:
  struct Unfinished {
    std::string key;
    std::string json;
    int parts = 0;
  };

  std::map<int32_t, Unfinished> partitions_;
};

}  // namespace walpost
