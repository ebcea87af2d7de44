#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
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
};

}  // namespace walpost
