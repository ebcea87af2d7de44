// Notices changes of the catalog in the server. It takes no lock on any table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/catalog/catalog_digest.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// See CatalogReader for both.
absl::StatusOr<std::string> ReadCatalogFingerprint(
    Connection& connection, const std::string& publication,
    const std::optional<std::vector<std::string>>& table_names);
absl::StatusOr<CatalogDigest> ReadCatalogDigest(Connection& connection,
                                                const std::string& publication);

}  // namespace walpost
