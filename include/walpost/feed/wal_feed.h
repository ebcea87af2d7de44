#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "walpost/engine/session.h"
#include "walpost/feed/leadership.h"
#include "walpost/feed/snapshot_queue.h"
#include "walpost/feed/startup_state.h"
#include "walpost/feed/wal_reader.h"
#include "walpost/ports/database.h"

namespace walpost {

// The changes of the connector's slot. Each session takes the slot, checks the stored position
// against the server, and streams, while its SnapshotQueue works through the snapshots.
class WalFeed : public Feed {
 public:
  WalFeed(const Settings& settings, const Clock& clock, Database& database, Pipeline& pipeline,
          JournalStore& journal, ConnectorStatus& status, LoadedConfig config = {})
      : settings_(settings),
        clock_(clock),
        database_(database),
        pipeline_(pipeline),
        journal_(journal),
        status_(status),
        keeper_(settings, clock, database.catalog(), pipeline),
        leadership_(settings, clock, database, status, std::move(config)) {}

  // Before the first session.
  void AddSignalChannel(SignalChannel& channel) { signal_channels_.push_back(&channel); }

  // For a feed that carries on after another one has failed.
  void set_has_started(bool has_started) { has_started_ = has_started; }
  bool has_started() const { return has_started_; }

  // Whether it has stopped because the config must be loaded again.
  bool must_reload() const { return leadership_.must_reload(); }

  absl::Status Start(Session& session) override;
  absl::StatusOr<Pumped> Pump() override;
  absl::Status Finish(absl::Status cause) override;
  bool IsCheapToRestart() const override;
  absl::Status Maintain() override;
  void NoteProgress(Snapshots& snapshots) override;
  absl::Status BeforeStore(Position& position) override;
  void Confirmed(const Position& position) override;
  absl::Status CheckpointBeforeEvent() override;
  absl::Status OnHold(const HeldEvent& event) override;

 private:
  // What lasts for one session.
  struct Attempt {
    explicit Attempt(Session& its_session) : session(its_session) {}

    Session& session;
    bool holds_slot = false;
    bool connected = false;  // Its stream is open, and the database has not failed since.
    Lsn slot_position;
    Lsn resumed_from;
    bool has_unstored_job = false;  // For a new table, which the catalog cannot accept until then.
    bool held_at_row = false;       // The journal says that it is held at a row of a snapshot.
    bool has_streamed = false;
    std::optional<ConnectorState> state;
    absl::Time next_listening = absl::InfinitePast();
    std::optional<Notifier> notifier;
    std::optional<SnapshotQueue> snapshots;
    std::optional<SignalHandler> signals;
    std::optional<WalReader> reader;
  };

  absl::StatusOr<StartupState> ReadState();
  absl::StatusOr<Position> Prepare(const StartupState& state);
  absl::Status CheckDecodable(const StartupState& state);
  absl::Status CreateSlot(Position& position);
  Position PlanSnapshot(Position position, const StartupState& state, const TableSet& late);
  void StartReading(const StartupState& state);
  void ReportTurn(SnapshotQueue::Turn turn);
  absl::Status TakeRequests();
  absl::Status CheckFirstChange(uint32_t relation_oid, ChangePlace place);
  absl::Status AuditIfDue();
  absl::Status ActOnAudit();
  absl::Status StopAtGap(const Gap& gap, const Position& stored);
  absl::Status LoseDatabase(const absl::Status& cause);
  absl::Status Settle(absl::Status cause);
  absl::Status StopForGood();

  const Settings& settings_;
  const Clock& clock_;
  Database& database_;
  Pipeline& pipeline_;
  JournalStore& journal_;
  ConnectorStatus& status_;
  CatalogKeeper keeper_;
  Leadership leadership_;
  std::vector<SignalChannel*> signal_channels_;
  std::optional<Position> last_stored_;  // In case its topic is deleted.
  std::unique_ptr<Attempt> attempt_;
  bool has_started_ = false;  // snapshot.mode=always means once per process.
};

}  // namespace walpost
