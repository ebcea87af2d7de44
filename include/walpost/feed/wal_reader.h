#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "walpost/engine/session.h"
#include "walpost/feed/relations.h"
#include "walpost/feed/signal_handler.h"
#include "walpost/feed/snapshot_queue.h"
#include "walpost/pgoutput/decoder.h"
#include "walpost/ports/database.h"
#include "walpost/position/progress.h"

namespace walpost {

// Frames in, events out, for one session. One thread.
class WalReader : public StreamPlace {
 public:
  // Is told of the first change of each relation, while there is a snapshot job.
  using FirstChange = std::function<absl::Status(uint32_t relation_oid, ChangePlace)>;

  // The stream is open at `slot_position`, and the session knows the stored position.
  // `resumed_from` is zero on a first start.
  WalReader(const Settings& settings, const Clock& clock, WalStream& stream, CatalogKeeper& keeper,
            Relations relations, JournalStore& journal, ConnectorStatus& status, Session& session,
            SnapshotQueue& snapshots, SignalHandler& signals, FirstChange first_change,
            Lsn slot_position, Lsn resumed_from);

  // Delivers the frames that have arrived, and waits briefly for more, as far as `turn` allows.
  absl::Status Step(SnapshotQueue::Turn turn);
  Lsn passed() const override { return progress_.checked_through(); }
  const Provenance& provenance() const override { return provenance_; }
  absl::Status Tick() override;
  absl::Status Checkpoint() override;
  // Lets the slot give up what is stored as delivered.
  void Acknowledge();
  const Relations& relations() const { return relations_; }

 private:
  absl::Status AwaitDecoding();
  absl::Status Await(SnapshotQueue::Turn turn);
  absl::Status SendHeartbeatIfDue();
  absl::Status Handle(const pgoutput::Keepalive& keepalive);
  absl::Status Handle(const pgoutput::Begin& begin);
  absl::Status Handle(const pgoutput::Commit& commit);
  absl::Status Handle(const pgoutput::Origin& origin);
  absl::Status Handle(const pgoutput::Relation& relation);
  absl::Status Handle(const pgoutput::TypeName& type);
  absl::Status Handle(const pgoutput::Row& row);
  absl::Status Handle(const pgoutput::Truncate& truncate);
  absl::Status Handle(const LogicalMessage& message);
  absl::Status HandleChange(uint32_t relation_oid, const Change& change,
                            absl::FunctionRef<absl::StatusOr<Relations::Found>(ChangePlace)> find);
  absl::StatusOr<bool> TellSnapshots(uint32_t relation_oid, const Relations::Bound& bound,
                                     const Change& change);
  absl::Status Ask(uint32_t relation_oid, const Question& question);
  absl::Status NextChange();
  absl::Status Deliver(const Event& event);
  absl::Status DeliverSignal(const Event& event);
  absl::Status Check(const absl::Status& history);

  const Settings& settings_;
  const Clock& clock_;
  WalStream& stream_;
  CatalogKeeper& keeper_;
  JournalStore& journal_;
  EventMetrics& metrics_;
  SendWindow& window_;
  Checkpointer& checkpointer_;
  Dispatcher& dispatcher_;
  SnapshotQueue& snapshots_;
  SignalHandler& signals_;
  FirstChange first_change_;
  absl::flat_hash_set<uint32_t> changed_;
  Progress progress_;
  Lsn acknowledged_;
  Relations relations_;
  pgoutput::Decoder decoder_;
  pgoutput::Frame frame_;
  Provenance provenance_;
  std::string origin_;
  Lsn begin_lsn_;
  bool decoding_;
  bool behind_ = false;
  absl::Time next_heartbeat_ = absl::InfinitePast();
};

}  // namespace walpost
