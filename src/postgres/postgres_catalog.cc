#include "walpost/postgres/postgres_catalog.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "walpost/base/backoff.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/postgres/catalog_digest_query.h"
#include "walpost/postgres/catalog_listing.h"
#include "walpost/postgres/publication_plan.h"
#include "walpost/postgres/replica_identity.h"
#include "walpost/postgres/table_reader.h"

namespace walpost {
namespace {

// A transaction holds the lock on its own id until others can see it.
constexpr char kWhileInvisible[] =
    ", pg_locks WHERE transactionid = $1::xid AND granted AND mode = 'ExclusiveLock'";
constexpr absl::Duration kLongestInvisibleCommit = absl::Seconds(30);
// Enough for a real standby to confirm a commit, if it is a real one that the commit waits for.
constexpr absl::Duration kLongestMutualWait = absl::Milliseconds(100);

}  // namespace

absl::Status PostgresCatalog::AtOneMoment(absl::FunctionRef<absl::Status()> read) {
  RETURN_IF_ERROR(primary_.Query("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY").status());
  absl::Status status = read();
  status.Update(primary_.Query("ROLLBACK").status());
  return status;
}

absl::StatusOr<CatalogListing> PostgresCatalog::List(const TableGroups& groups) {
  ASSIGN_OR_RETURN(Connection * sql, primary_.Sql());
  return ReadCatalogListing(*sql, settings_, groups);
}

absl::StatusOr<CatalogDigest> PostgresCatalog::Digest() {
  ASSIGN_OR_RETURN(Connection * sql, primary_.Sql());
  return ReadCatalogDigest(*sql, settings_.database.publication_name);
}

absl::StatusOr<std::string> PostgresCatalog::Fingerprint(
    const std::optional<std::vector<std::string>>& table_names) {
  ASSIGN_OR_RETURN(Connection * sql, primary_.Sql());
  return ReadCatalogFingerprint(*sql, settings_.database.publication_name, table_names);
}

absl::StatusOr<std::vector<TableFacts>> PostgresCatalog::Describe(std::span<const uint32_t> oids) {
  ASSIGN_OR_RETURN(Connection * sql, primary_.Sql());
  return ReadTableFacts(*sql, oids);
}

absl::StatusOr<Types> PostgresCatalog::ReadTypes(const std::vector<uint32_t>& oids) {
  ASSIGN_OR_RETURN(Connection * sql, primary_.Sql());
  return walpost::ReadTypes(*sql, oids);
}

absl::Status PostgresCatalog::AwaitVisible(uint32_t xid) {
  if (xid == visible_xid_) return absl::OkStatus();
  const absl::Time start = clock_.Now();
  Backoff backoff(clock_, absl::Milliseconds(1), absl::Milliseconds(200));
  for (; clock_.Now() < start + kLongestInvisibleCommit; backoff.Sleep()) {
    if (clock_.stop_requested()) return StopRequested();
    ASSIGN_OR_RETURN(
        const Rows waiting,
        primary_.Query(absl::StrCat(kMayAwaitUsSql, kWhileInvisible), {absl::StrCat(xid)}));
    // If walpost counts as a synchronous standby, the commit may be waiting for our
    // acknowledgement. Waiting for it in turn would hang both, and with them the application.
    if (waiting.empty() ||
        (waiting.Boolean(0, "may_await_us") && clock_.Now() >= start + kLongestMutualWait)) {
      visible_xid_ = xid;
      return absl::OkStatus();
    }
  }
  return Outage("the transaction ", xid,
                " is committed but not yet visible; it may be waiting for a synchronous standby");
}

absl::StatusOr<bool> PostgresCatalog::PreparePublication(const Inventory& inventory,
                                                         bool only_inserts_needed) {
  ASSIGN_OR_RETURN(Connection * sql, primary_.Sql());
  ASSIGN_OR_RETURN(const IdentityPlan identities, PlanIdentities(*sql, settings_, inventory));
  ASSIGN_OR_RETURN(const PublicationPlan plan,
                   PlanPublication(settings_, identities.inventory, only_inserts_needed));
  RETURN_IF_ERROR(SetIdentities(*sql, identities));
  if (plan.warnings != std::exchange(warned_, plan.warnings)) {
    for (const std::string& warning : plan.warnings) LogWarning(warning);
  }
  if (plan.sql.empty()) return !identities.alterations.empty();
  const std::string comment =
      absl::StrCat("COMMENT ON PUBLICATION ", QuoteIdentifier(settings_.database.publication_name),
                   " IS ", QuoteLiteral(kPublicationComment));
  // Not on the SQL connection, which reports who is in the way.
  ASSIGN_OR_RETURN(Connection writer, sql->OpenAnother(Connection::Kind::kSql));
  const absl::Status status =
      primary_
          .ExecuteReportingBlockers(
              writer, absl::StrCat(plan.sql, inventory.publication().oid == 0 ? comment : ""))
          .status();
  const std::string state = SqlStateOf(status);
  if (state == "42501") {
    return absl::PermissionDeniedError(
        absl::StrCat("cannot set up the publication: ", status.message(), ". ", plan.Instruction(),
                     " ", MissingGrants(inventory, settings_, PQuser(sql->get()))));
  }
  // A table or its schema was renamed or dropped since the inventory.
  if (state == "42P01" || state == "3F000") return Reclassify(status, Fault::kOutage);
  RETURN_IF_ERROR(status);
  LogInfo("ran ", plan.sql);
  return true;
}

}  // namespace walpost
