#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"
#include "walpost/model/change.h"
#include "walpost/model/record.h"

namespace walpost {

// Counts the events of the current transaction, for transaction metadata.
class TransactionCounts {
 public:
  // Of an event's `transaction` field.
  static SchemaPtr BlockSchema();
  // Of the records that open and close a transaction.
  static ShapePtr BoundaryShape();

  // These set a record's key and value.
  void Begin(const Provenance& provenance, Arena& arena, Record& record);
  void End(const Provenance& provenance, Arena& arena, Record& record) const;

  // Counts one event of `collection` and returns its `transaction` field.
  Value Count(absl::string_view collection, const Provenance& provenance, Arena& arena);

  // Retract undoes the calls of Count since the last Mark.
  void Mark() { since_mark_ = 0; }
  void Retract();

 private:
  struct Collection {
    std::string name;
    int64_t events = 0;
  };

  std::vector<Collection> collections_;  // In the order of their first events.
  absl::flat_hash_map<std::string, size_t> indexes_;
  int64_t events_ = 0;
  size_t last_collection_ = 0;
  int64_t since_mark_ = 0;  // All of them are in the last collection.
};

}  // namespace walpost
