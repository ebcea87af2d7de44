// Whether the stream has carried every change of the captured tables since the catalog last
// accepted the publication. A change that is not published leaves no trace in the stream, so this
// is the only way to notice one.
#pragma once

#include <optional>
#include <vector>

#include "walpost/catalog/attribution.h"
#include "walpost/catalog/catalog.h"
#include "walpost/position/continuity.h"

namespace walpost {

struct Audit {
  std::optional<Gap> gap;
  // New tables that joined the publication after rows could be written to them. A snapshot is owed.
  TableSet late;
  // A table that walpost may and should add to the publication.
  std::string addable;
};

// The catalog must have learnt the inventory. `delivered` is for the gap's words.
Audit AuditPublication(const Catalog& catalog, const Inventory& inventory, Lsn delivered);

// A late table has joined the publication once, so the backlog has no change of it from before. If
// it has, the table left and came back before walpost first saw it, and that is a gap.
// `place` is of the backlog's first change of the relation.
std::optional<Gap> AuditLateTables(const Catalog& catalog, const Inventory& inventory,
                                   const std::vector<uint32_t>& late, uint32_t relation_oid,
                                   ChangePlace place, Lsn delivered);

}  // namespace walpost
