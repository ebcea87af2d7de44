#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "walpost/model/table.h"
#include "walpost/pgoutput/decoder.h"
#include "walpost/position/continuity.h"

namespace walpost {

class CatalogReader {
 public:
  virtual ~CatalogReader() = default;

  // With `may_be_cached`, tables created in the last moments may be missing, which is much cheaper.
  virtual absl::StatusOr<Publication> ReadPublication(bool may_be_cached) = 0;
  // Creates the publication or adds tables to it, as far as the config allows.
  virtual absl::StatusOr<Publication> PreparePublication(bool only_inserts_needed) = 0;
  // The table that the relation's changes are reported under, if the connector captures it.
  virtual absl::StatusOr<std::optional<Table>> Describe(const pgoutput::Relation& relation) = 0;
};

}  // namespace walpost
