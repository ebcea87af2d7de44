#include "walpost/worker/reload_check.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/ops/checks.h"

namespace walpost {
namespace {

std::vector<std::string> FindFaults(Connector& connector) {
  std::vector<std::string> faults;
  const Report report = Check(connector);
  for (const Report::Finding& finding : report.findings()) {
    // A connector runs well though a failover would not be safe.
    if (finding.level == Report::Level::kFail && finding.subject != "failover")
      faults.push_back(absl::StrCat(finding.subject, ": ", finding.message));
  }
  return faults;
}

absl::StatusOr<bool> HasSlot(const ConnectorConfig& config, const Clock& clock) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Connector> connector, config.LoadCopy(clock));
  RETURN_IF_ERROR(connector->source->Connect());
  ASSIGN_OR_RETURN(const std::optional<Slot> slot, connector->source->slot().Find());
  return slot.has_value();
}

}  // namespace

absl::Status CheckKeepsPosition(const ConnectorConfig::Summary& next, const ConnectorConfig& config,
                                const Clock& clock, bool has_failed, bool at_gap) {
  const ConnectorConfig::Summary running = *config.summary();
  if (!running.slot || !next.slot || running.snapshot_only ||
      next.position_topic == running.position_topic)
    return absl::OkStatus();
  if (at_gap) {
    return absl::FailedPreconditionError(
        "it has another position topic, and so would pass the gap at which the connector has "
        "stopped; recover from that first");
  }
  if (next.slot->slot_name == running.slot->slot_name) return absl::OkStatus();
  // A config that has failed and cannot reach its server may never have worked.
  if (!HasSlot(config, clock).value_or(!has_failed)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "`slot.name` has changed, and the events that the slot ", running.slot->slot_name,
      " still holds would never be sent; add the new config under a name of its "
      "own, and remove this one once the other streams and this one has caught up"));
}

absl::Status CheckSuccessor(Connector& next, const ConnectorConfig& running) {
  if (!next.sources.posted &&
      ConnectorConfig::Summary::Of(next).stamp.IsOlderThan(running.summary()->stamp)) {
    return absl::FailedPreconditionError(
        "the file is older than the config that runs, and could pass changes that the newer one "
        "captures; to go back to it on purpose, touch it");
  }
  std::vector<std::string> faults = FindFaults(next);
  if (faults.empty()) return absl::OkStatus();
  if (const auto present = running.LoadCopy(next.clock); present.ok()) {
    const std::vector<std::string> shared = FindFaults(**present);
    std::erase_if(faults,
                  [&](const std::string& fault) { return absl::c_linear_search(shared, fault); });
  }
  // Two checks that were cut short fail alike, whatever their configs.
  if (next.clock.stop_requested()) return StopRequested();
  return faults.empty() ? absl::OkStatus()
                        : absl::FailedPreconditionError(absl::StrJoin(faults, "; and "));
}

}  // namespace walpost
