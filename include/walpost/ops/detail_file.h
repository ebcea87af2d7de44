#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/ops/record_layout.h"
#include "walpost/ops/spill_sorter.h"

namespace walpost {

// What a closer look needs of a row or a record, beyond the few bytes that are sorted.
struct KeyDetails {
  // Of a row: what people call it, and then the cells that find it again, each after a letter that
  // is "n" for NULL. Of a record: its key without the schema, and then as it is.
  std::vector<std::string> names;
  RecordFields fields;
};

// Details by their place in a temporary file.
class DetailFile {
 public:
  absl::StatusOr<uint64_t> Add(const KeyDetails& details);
  absl::Status Read(uint64_t place, KeyDetails& details);

 private:
  SpillFile file_;
  std::string unwritten_;
  std::string scratch_;
};

}  // namespace walpost
