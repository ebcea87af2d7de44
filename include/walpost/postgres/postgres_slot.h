#pragma once

#include "walpost/config/settings.h"
#include "walpost/ports/replication_slot.h"
#include "walpost/postgres/primary.h"

namespace walpost {

inline constexpr int kFailoverSlotsSince = 170000;

class PostgresSlot : public ReplicationSlot {
 public:
  PostgresSlot(const Settings& settings, Primary& primary)
      : settings_(settings), primary_(primary) {}

  absl::StatusOr<std::optional<Slot>> Find() override;
  absl::StatusOr<NewSlot> Create() override;
  absl::Status Drop() override;
  absl::Status SetWaiting(const std::optional<ConfigStamp>& config) override;
  absl::StatusOr<std::vector<ConfigStamp>> FindWaiting() override;
  void EndHolderIfStuck() override;

 private:
  std::string WaitingPrefix() const;

  const Settings& settings_;
  Primary& primary_;
  int64_t stuck_pid_ = 0;
};

}  // namespace walpost
