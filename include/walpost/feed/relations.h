#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "walpost/pgoutput/decoder.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/ports/catalog_reader.h"

namespace walpost {

// The tables that a stream has announced, each with its plan. One thread.
class Relations {
 public:
  struct Bound {
    Table table;
    std::unique_ptr<Plan> plan;
  };

  Relations(CatalogReader& catalog, Pipeline& pipeline) : catalog_(catalog), pipeline_(pipeline) {}

  // Replaces what was known of the relation. The catalog is read at its first change.
  void Announce(const pgoutput::Relation& relation);

  // Null if the connector does not capture the relation. Valid until the next call. A
  // change that does not fit the announcement is an error.
  absl::StatusOr<const Bound*> Find(uint32_t oid, const Change& change);

 private:
  struct Entry {
    pgoutput::Relation relation;
    bool described = false;
    std::unique_ptr<Bound> bound;
    std::map<size_t, absl::flat_hash_set<std::string>> labels;  // Of each enum column.
  };

  static void NoteLabels(Entry& entry);
  static bool MeetsNewLabel(Entry& entry, std::span<const Cell> row);

  CatalogReader& catalog_;
  Pipeline& pipeline_;
  absl::flat_hash_map<uint32_t, Entry> entries_;
};

}  // namespace walpost
