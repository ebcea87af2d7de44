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

}  // namespace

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
