#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/catalog/inventory.h"
#include "walpost/model/change.h"
#include "walpost/model/table.h"
#include "walpost/position/position.h"

namespace walpost {

struct SnapshotTable {
  Table table;
  int64_t estimated_rows = 0;  // Zero if unknown.
};

struct SnapshotRow {
  size_t table = 0;  // Index into tables().
  std::span<const Cell> cells;
};

// The captured tables at one moment, read one after another.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  virtual const std::vector<SnapshotTable>& tables() const = 0;
  virtual uint32_t xid() const = 0;

  // Nothing at the end. A row stays valid through the next call too, for looking ahead.
  virtual absl::StatusOr<std::optional<SnapshotRow>> Next() = 0;
};

struct SnapshotScope {
  TableSet tables;  // Empty: all that the config asks for.
  FormerNames former_names;
  bool only_pending = false;  // Just the rows that polling has not sent, oldest first.
  // First wait for the transactions that are writing to the tables. What one of them wrote before
  // its table joined the publication is not in the stream, and so has to be in the snapshot.
  bool await_writers = false;
};

class SnapshotReader {
 public:
  virtual ~SnapshotReader() = default;

  // With no `exported_name`, as of now. An outage if a table has changed in a way that the snapshot
  // cannot see past, which a later one can.
  virtual absl::StatusOr<std::unique_ptr<Snapshot>> Open(const std::string& exported_name,
                                                         const SnapshotScope& scope) = 0;
};

}  // namespace walpost
