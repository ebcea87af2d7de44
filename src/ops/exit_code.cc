#include "walpost/base/log.h"
#include "walpost/ops/commands.h"

namespace walpost {

int ExitForConfig(const absl::Status& status) {
  Log(LogLevel::kError, status.message());
  return kExitBadUsage;
}

int ExitCodeOf(const absl::Status& status) {
  if (status.ok()) return kExitSuccess;
  if (absl::IsInvalidArgument(status)) return kExitBadUsage;
  return absl::IsDataLoss(status) ? kExitProtectingData : kExitFailure;
}

int ExitFor(const absl::Status& status) {
  if (!status.ok())
    LogError(absl::IsDataLoss(status) ? "stopped to protect data: " : "", status.message());
  return ExitCodeOf(status);
}

}  // namespace walpost
