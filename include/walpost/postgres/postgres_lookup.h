#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "walpost/ports/catalog_reader.h"
#include "walpost/ports/row_lookup.h"
#include "walpost/postgres/copy_reader.h"
#include "walpost/postgres/key_condition.h"
#include "walpost/postgres/primary.h"

namespace walpost {

// On the SQL connection. It waits for as long as another session has the table locked.
class PostgresLookup : public RowLookup {
 public:
  PostgresLookup(Primary& primary, CatalogReader& catalog) : primary_(primary), catalog_(catalog) {}

  absl::StatusOr<Outcome> Fill(const Request& request, std::span<Cell> row) override;

 private:
  // Today's table, as seen after the transaction `xid`.
  struct Target {
    struct Attribute {
      std::string name;
      uint32_t type = 0;
      bool altered_since = false;
    };

    bool StillHas(const Table& table, int cell) const;

    uint32_t oid = 0;
    uint32_t xid = 0;
    std::string from;
    std::vector<Attribute> columns;  // Empty if it was dropped.
  };

  absl::Status FindTarget(const Request& request);
  absl::StatusOr<const KeyEquality*> EqualityOf(uint32_t type_oid);
  absl::StatusOr<int> CountAndKeepRow(const std::string& sql);

  Primary& primary_;
  CatalogReader& catalog_;
  Target target_;
  absl::flat_hash_map<uint32_t, KeyEquality> equalities_;  // By the type's OID.
  CopyRow found_;
};

}  // namespace walpost
