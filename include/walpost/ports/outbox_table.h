// A table whose rows are read from the table itself instead of the WAL: by polling, and by verify,
// replay and prune.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "walpost/catalog/table_facts.h"
#include "walpost/model/change.h"
#include "walpost/model/table.h"
#include "walpost/ports/row_ref.h"

namespace walpost {

// A table is known by its OID, so that it stays captured when it is renamed or detached.
struct TableIdentity {
  friend bool operator==(const TableIdentity&, const TableIdentity&) = default;

  uint32_t oid = 0;
  TableName name;  // By which the config captures it, and under which its rows are sent.
  TableName current_name;
  std::string system_id;             // Of the server whose OID it is. Empty if that is not known.
  std::vector<uint32_t> partitions;  // Those that hold rows, at any depth.
  // It was a partition of the table that `name` stands for, and may have taken pending rows along.
  bool detached = false;
};

struct OutboxTable {
  std::string name() const { return table.QualifiedName(); }
  std::optional<size_t> FindColumn(absl::string_view column) const {
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (table.columns[i].name == column) return i;
    }
    return std::nullopt;
  }
  // How far a row's time may be from the relay's clock. One without a zone may be local time.
  int64_t time_slack_ms() const { return time_has_zone ? 10 * 60'000 : 15 * 3'600'000; }

  uint16_t index = 0;  // Among the connector's tables.
  Table table;
  TableFacts facts;
  bool has_time = false;  // A column says when each row was written.
  bool time_has_zone = false;
  bool has_published_at = false;
};

// What the pipeline is told of a row that comes from a table instead of the WAL.
inline Provenance ProvenanceOf(const RowRef& row, int64_t now_us) {
  return {.commit_time_us = row.has_time() ? row.time_us : now_us, .now_us = now_us};
}

}  // namespace walpost
