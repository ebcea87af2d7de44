#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/catalog/audit.h"
#include "walpost/catalog/catalog.h"
#include "walpost/engine/checkpointer.h"
#include "walpost/feed/pipeline_rules.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/ports/catalog_reader.h"
#include "walpost/ports/journal_store.h"

namespace walpost {

// The catalog that was stored with a position that has this digest.
absl::StatusOr<Catalog> ReadCatalog(const Settings& settings, JournalStore& journal,
                                    uint64_t digest);

// Keeps a Catalog in step with the database on one side and the position topic on the other. It
// outlives sessions. One thread.
class CatalogKeeper {
 public:
  CatalogKeeper(const Settings& settings, const Clock& clock, CatalogReader& reader,
                Pipeline& pipeline)
      : settings_(settings),
        clock_(clock),
        reader_(reader),
        pipeline_(pipeline),
        catalog_(settings) {}

  // Takes the catalog that was stored with `position`, and looks at the database. With `afresh` its
  // history is of no use, because the slot or the database is another.
  absl::Status Load(JournalStore& journal, const std::optional<Position>& position, bool afresh);

  // Lists all tables, and learns what is new of those that concern the connector.
  absl::Status Look();
  // The same, but it lists only the groups of tables that have changed, and those of `also`.
  absl::Status LookAtChanges(const TableGroups& also = {});
  // That, if the publication or a captured table has changed, if it is time to look for new
  // tables, or if the last look has not been accepted. Says whether it looked.
  absl::StatusOr<bool> LookIfDue();
  // Learns one table, and looks for changes only if they may have changed with it. Nothing if it is
  // gone.
  absl::StatusOr<std::optional<TableFacts>> LookAt(uint32_t oid);
  // Creates or extends the publication, as far as the config allows.
  absl::Status PreparePublication();

  Audit RunAudit(Lsn delivered) const { return AuditPublication(catalog_, inventory(), delivered); }
  // See Catalog::Accept().
  void Accept(const std::vector<uint32_t>& except = {});
  // Sends what has changed of the catalog, and notes it in `position`, which must be stored next.
  absl::Status Store(Checkpointer& checkpointer, Position& position);

  Catalog& catalog() { return catalog_; }
  const Settings& settings() const { return settings_; }
  const Clock& clock() const { return clock_; }
  CatalogReader& reader() { return reader_; }
  // As of the last look.
  const Inventory& inventory() const { return inventory_.value(); }
  // Rises with each look beyond one table.
  uint64_t looks() const { return looks_; }
  FormerNames former_names() const { return catalog_.FindFormerNames(inventory()); }

  bool only_inserts_needed() const { return pipeline_.NeedsOnlyInserts(); }

  PipelineRules rules() const { return PipelineRules(pipeline_); }

 private:
  absl::StatusOr<CatalogDigest> ReadDigest();
  absl::StatusOr<bool> ConfirmUnchanged();
  absl::Status List(TableGroups groups);
  absl::Status Learn();
  void ChooseWatchedNames();

  const Settings& settings_;
  const Clock& clock_;
  CatalogReader& reader_;
  Pipeline& pipeline_;
  Catalog catalog_;
  std::optional<Inventory> inventory_;
  std::optional<std::vector<std::string>> watched_names_ = std::vector<std::string>();
  std::string fingerprint_;
  CatalogDigest digest_;  // Of `inventory_`.
  absl::Time next_look_;
  absl::Time next_full_look_ = absl::InfinitePast();
  bool started_afresh_ = false;
  uint64_t looks_ = 0;
  uint64_t accepted_looks_ = 0;
};

}  // namespace walpost
