#include "walpost/app/commands.h"
#include "walpost/base/log.h"

namespace walpost {

int ExitForConfig(const absl::Status& status) {
  Log(LogLevel::kError, status.message());
  return kExitBadUsage;
}

int ExitFor(const absl::Status& status) {
  if (status.ok()) return kExitSuccess;
  if (absl::IsInvalidArgument(status)) return ExitForConfig(status);
  LogError(absl::IsDataLoss(status) ? "stopped to protect data: " : "", status.message());
  return absl::IsDataLoss(status) ? kExitProtectingData : kExitFailure;
}

}  // namespace walpost
