#pragma once

#include <optional>

#include "walpost/feed/notifier.h"
#include "walpost/feed/snapshot_queue.h"
#include "walpost/ports/database.h"

namespace walpost {

// For snapshot.mode=initial_only: one snapshot, with no slot and no publication.
class SnapshotOnlyFeed : public Feed, private StreamPlace {
 public:
  SnapshotOnlyFeed(const Settings& settings, const Clock& clock, Database& database,
                   Pipeline& pipeline, JournalStore& journal, ConnectorStatus& status)
      : settings_(settings),
        clock_(clock),
        database_(database),
        pipeline_(pipeline),
        journal_(journal),
        status_(status),
        keeper_(settings, clock, database.catalog(), pipeline) {}

  absl::Status Start(Session& session) override;
  absl::StatusOr<Pumped> Pump() override;
  absl::Status Finish(absl::Status cause) override;
  absl::Status Maintain() override { return database_.snapshots().Now().status(); }
  void NoteProgress(Snapshots& snapshots) override;
  absl::Status CheckpointBeforeEvent() override { return Checkpoint(); }
  absl::Status OnHold(const HeldEvent& event) override;

 private:
  Lsn passed() const override { return {}; }
  const Provenance& provenance() const override { return provenance_; }
  absl::Status Tick() override;
  absl::Status Checkpoint() override;

  const Settings& settings_;
  const Clock& clock_;
  Database& database_;
  Pipeline& pipeline_;
  JournalStore& journal_;
  ConnectorStatus& status_;
  CatalogKeeper keeper_;
  Provenance provenance_;
  Session* session_ = nullptr;
  std::optional<Notifier> notifier_;
  std::optional<SnapshotQueue> snapshots_;
};

}  // namespace walpost
