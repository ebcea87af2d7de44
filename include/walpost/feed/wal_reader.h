#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "walpost/engine/session.h"
#include "walpost/feed/relations.h"
#include "walpost/pgoutput/decoder.h"
#include "walpost/ports/database.h"
#include "walpost/position/progress.h"

namespace walpost {

// Frames in, events out, for one session. One thread.
class WalReader {
 public:
  // The stream is open at `slot_position`, and the session knows the stored position.
  // `resumed_from` is zero on a first start.
  WalReader(const Settings& settings, const Clock& clock, WalStream& stream, CatalogKeeper& keeper,
            Relations relations, JournalStore& journal, ConnectorStatus& status, Session& session,
            Lsn slot_position, Lsn resumed_from);

  // Delivers the frames that have arrived, and waits briefly for more.
  absl::Status Step();
  // Stores the position of all that was sent, and waits.
  absl::Status Checkpoint();
  // Lets the slot give up what is stored as delivered.
  void Acknowledge();
  const Relations& relations() const { return relations_; }

 private:
  absl::Status AwaitDecoding();
  absl::Status Await();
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
  absl::Status Ask(uint32_t relation_oid, const Question& question);
  absl::Status NextChange();
  absl::Status Deliver(const Event& event);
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
