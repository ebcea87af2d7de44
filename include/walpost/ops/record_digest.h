// Comparing an outbox row's record with those on its topic.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/model/record.h"
#include "walpost/ops/record_reader.h"

namespace walpost {

// Hashes of a record, to compare within one process.
struct RecordDigest {
  enum class Scope {
    kKey,
    kWhole,
    kExpanded,  // The whole, of a connector that expands JSON.
  };

  static absl::StatusOr<RecordDigest> Of(const EncodedRecord& record, Scope scope,
                                         RecordReader& reader);
  static std::optional<uint64_t> IdOf(const EncodedRecord& record);

  std::optional<uint64_t> id;  // Of the topic and the header "id", if there is one.
  uint64_t key = 0;            // Of the topic and the key.
  // Of the key, the value and the headers, less what differs from run to run or between walpost and
  // Debezium: context and trace headers, and the schema around a value.
  uint64_t content = 0;
  uint64_t lenient = 0;  // The same, less all that Debezium's JSON expansion changes.
  bool replayed = false;
};

// A record's key, value and compared headers, by their names in a Difference.
using RecordTexts = std::vector<std::pair<std::string, std::optional<std::string>>>;
absl::StatusOr<RecordTexts> TextsOf(const EncodedRecord& record, RecordReader& reader);

// The first few parts in which they differ.
std::vector<Difference> DiffRecords(const RecordTexts& of_row, const RecordTexts& of_record,
                                    bool with_values, RecordReader& reader);

}  // namespace walpost
