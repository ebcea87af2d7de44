#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "walpost/catalog/catalog.h"
#include "walpost/engine/dispatcher.h"
#include "walpost/engine/feed.h"
#include "walpost/engine/kafka_watch.h"
#include "walpost/feed/leadership.h"
#include "walpost/ports/polled_database.h"

namespace walpost {

// Sends the rows whose published_at is NULL, a batch at a time: it locks them, sends them, waits
// for Kafka to confirm them, and only then marks them. A row that is not marked is sent again, so
// there is no position to keep.
class PollingFeed : public Feed {
 public:
  PollingFeed(const Settings& settings, const Clock& clock, PolledDatabase& database,
              Pipeline& pipeline, JournalStore& journal, ConnectorStatus& status,
              LoadedConfig config = {})
      : settings_(settings),
        clock_(clock),
        database_(database),
        pipeline_(pipeline),
        journal_(journal),
        status_(status),
        config_(std::move(config)) {}

  // Whether it has stopped because the config must be loaded again.
  bool must_reload() const { return must_reload_; }

  absl::Status Start(Session& session) override;
  absl::StatusOr<Pumped> Pump() override;
  absl::Status Finish(absl::Status cause) override;
  bool IsCheapToRestart() const override { return true; }
  absl::Status Maintain() override;
  absl::Status OnHold(const HeldEvent& event) override;
  void OnDeadLetter(const HeldEvent& event) override { claim_.value().dead_letter = event; }

 private:
  struct PolledTable {
    TableIdentity identity;
    std::unique_ptr<PendingRows> rows;
    std::unique_ptr<Plan> plan;
  };

  // A batch on its way.
  struct Claim {
    PendingRows& rows;
    absl::Time start;
    RowRef current;
    // What was sent and is yet to be marked.
    std::vector<RowRef> sent;
    std::vector<std::pair<RowRef, HeldEvent>> dead_letters;
    bool held = false;                     // At the current row.
    std::optional<HeldEvent> dead_letter;  // Of the current row.
  };

  // How far a table may be sent before another has older rows.
  struct Turn {
    int64_t until_us = std::numeric_limits<int64_t>::max();
    // Its first row then goes in any case: a list in the order of a sequence may start later.
    bool has_oldest = false;
  };

  absl::Status OpenTables();
  absl::Status RecallTables(const std::optional<Position>& position, bool was_standby);
  absl::Status StoreTables();
  bool TablesHaveChanged() const;
  std::vector<PolledTable*> FindDueTables(bool or_changed);
  absl::StatusOr<Turn> FindTurn(const PolledTable& table);
  absl::StatusOr<int64_t> PollTable(PolledTable& table);
  absl::StatusOr<bool> SendBatch(Plan& plan, const PendingRows::Batch& batch, Turn turn,
                                 int64_t& sent_rows);
  absl::StatusOr<bool> MustWait(const PendingRows::Row& row, const Event& event);
  absl::Status MarkSent();
  absl::Status CountMarkFailure(const absl::Status& failure);
  absl::Status EndHold(const std::optional<HeldEvent>& skipped);
  absl::Status CountBacklog();
  absl::Status LookForPause();
  absl::Status FollowTables();
  absl::Status Pause(absl::Duration duration);

  const Settings& settings_;
  const Clock& clock_;
  PolledDatabase& database_;
  Pipeline& pipeline_;
  JournalStore& journal_;
  ConnectorStatus& status_;
  LoadedConfig config_;
  bool must_reload_ = false;
  KafkaWatch kafka_{clock_, status_};

  // These two outlast the session.
  std::vector<TableIdentity> known_;
  int mark_failures_ = 0;  // In a row.

  Session* session_ = nullptr;
  std::optional<Position> position_;  // These two are as they are stored.
  Catalog catalog_{settings_};
  std::vector<PolledTable> tables_;
  std::optional<Claim> claim_;
  // The topics and keys of rows that others have locked. Their later rows wait for the next list.
  absl::flat_hash_set<std::pair<std::string, std::string>> waiting_keys_;
  absl::Time next_count_;
  absl::Time next_inventory_;
};

}  // namespace walpost
