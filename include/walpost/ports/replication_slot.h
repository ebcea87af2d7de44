#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/catalog/config_stamp.h"
#include "walpost/position/continuity.h"

namespace walpost {

struct NewSlot {
  Lsn start;
  std::string snapshot_name;  // Shows exactly what precedes the stream, until that starts.
};

// The connector's logical replication slot.
class ReplicationSlot {
 public:
  virtual ~ReplicationSlot() = default;

  // An error if a slot of that name exists and walpost cannot read it.
  virtual absl::StatusOr<std::optional<Slot>> Find() = 0;
  // An outage if another relay was quicker.
  virtual absl::StatusOr<NewSlot> Create() = 0;
  virtual absl::Status Drop() = 0;

  // Tells other relays, for as long as the connection lasts, that one with this config waits for
  // the slot; or with none, that it no longer does.
  virtual absl::Status SetWaiting(const std::optional<ConfigStamp>& config) = 0;
  // The configs of the other relays that wait for it.
  virtual absl::StatusOr<std::vector<ConfigStamp>> FindWaiting() = 0;
  // Ends another relay's WAL sender if it hangs now and did so at the last call, in a state that
  // the server's timeouts do not cover. Best effort.
  virtual void EndHolderIfStuck() = 0;
};

}  // namespace walpost
