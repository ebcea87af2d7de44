#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "walpost/pgoutput/decoder.h"
#include "walpost/position/progress.h"
#include "walpost/relay/courier.h"
#include "walpost/relay/dispatcher.h"
#include "walpost/relay/relations.h"

namespace walpost {

// The main loop: frames in, events out. One thread.
class Streamer {
 public:
  // The stream is open at `slot_position`, and `courier` knows the stored position. `resumed_from`
  // is zero on a first start.
  Streamer(const Parts& parts, Courier& courier, Refusals& refusals, Lsn slot_position,
           Lsn resumed_from);

  // Runs until the session must end, and says why. Unless the sink is what failed, all that was
  // sent is confirmed and its position stored by then.
  absl::Status Run();

 private:
  absl::Status Step();
  absl::Status AwaitDecoding();
  absl::Status Await();
  absl::Status Beat();
  absl::Status Handle(const pgoutput::Keepalive& keepalive);
  absl::Status Handle(const pgoutput::Begin& begin);
  absl::Status Handle(const pgoutput::Commit& commit);
  absl::Status Handle(const pgoutput::Origin& origin);
  absl::Status Handle(const pgoutput::Relation& relation);
  absl::Status Handle(const pgoutput::TypeName& type);
  absl::Status Handle(const pgoutput::Row& row);
  absl::Status Handle(const pgoutput::Truncate& truncate);
  absl::Status Handle(const LogicalMessage& message);
  absl::Status HandleChange(uint32_t relation_oid, const Change& change);
  absl::Status NextChange();
  absl::Status Deliver(const Event& event);
  absl::Status Check(const absl::Status& history);

  Parts parts_;
  Courier& courier_;
  Progress progress_;
  Dispatcher dispatcher_;
  Relations relations_;
  pgoutput::Decoder decoder_;
  pgoutput::Frame frame_;
  Provenance provenance_;
  std::string origin_;
  Lsn begin_lsn_;
  bool decoding_ = false;
  bool behind_ = false;
  absl::Time next_heartbeat_ = absl::InfinitePast();
};

}  // namespace walpost
