#pragma once

#include <optional>

#include "walpost/feed/snapshot_feed.h"
#include "walpost/ports/database.h"

namespace walpost {

// For snapshot.mode=initial_only: one snapshot, with no slot and no publication.
class SnapshotOnlyFeed : public Feed {
 public:
  SnapshotOnlyFeed(const Settings& settings, const Clock& clock, Database& database,
                   Pipeline& pipeline, JournalStore& journal, ConnectorStatus& status)
      : settings_(settings),
        clock_(clock),
        database_(database),
        pipeline_(pipeline),
        journal_(journal),
        status_(status) {}

  absl::Status Start(Session& session) override;
  absl::StatusOr<Pumped> Pump() override { return rows_ ? rows_->Pump() : Pumped::kDone; }
  absl::Status Finish(absl::Status cause) override;

 private:
  const Settings& settings_;
  const Clock& clock_;
  Database& database_;
  Pipeline& pipeline_;
  JournalStore& journal_;
  ConnectorStatus& status_;
  std::optional<SnapshotFeed> rows_;
};

}  // namespace walpost
