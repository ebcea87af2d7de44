// `walpost slots`: all the slots of a server, whoever owns them.
#pragma once

#include <string>
#include <vector>

#include "walpost/config/options.h"
#include "walpost/monitor/slot_findings.h"

namespace walpost {

struct SlotsReport {
  ServerSlots server;
  std::vector<AssessedSlot> slots;
  bool dated = false;  // False if the role may not see how long a slot has been behind.
};

// Takes readings one after another, so that the later ones have a trend.
class SlotReporter {
 public:
  // `keywords` are libpq's. An empty `slot` means all.
  SlotReporter(Properties keywords, std::string slot, SlotLimits limits, const Clock& clock)
      : keywords_(std::move(keywords)), slot_(std::move(slot)), limits_(limits), clock_(clock) {}

  // Connects anew after a failure.
  absl::StatusOr<SlotsReport> Next();

 private:
  absl::StatusOr<SlotsReport> Read(Connection& connection);

  const Properties keywords_;
  const std::string slot_;
  const SlotLimits limits_;
  const Clock& clock_;
  absl::StatusOr<Connection> connection_;
  SlotHistory history_;
};

// Serves the same figures as metrics at `listen`, until a stop is requested.
absl::Status ExportSlots(const Properties& keywords, const std::string& slot,
                         const std::string& listen, absl::Duration period, const Clock& clock);

}  // namespace walpost
