#include "walpost/base/fault.h"

#include "absl/strings/cord.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr char kFaultUrl[] = "walpost/fault";

// Only for showing the error to a person, as an exit code or an HTTP status.
absl::StatusCode CodeOf(Fault fault) {
  switch (fault) {
    case Fault::kNoAnswer:
      return absl::StatusCode::kDeadlineExceeded;
    case Fault::kOutage:
    case Fault::kRestart:
      return absl::StatusCode::kUnavailable;
    case Fault::kStop:
      return absl::StatusCode::kCancelled;
    case Fault::kGap:
      return absl::StatusCode::kDataLoss;
    default:
      return absl::StatusCode::kFailedPrecondition;
  }
}

}  // namespace

absl::Status MakeFault(Fault fault, absl::string_view message) {
  CHECK(fault != Fault::kNone);
  absl::Status status(CodeOf(fault), message);
  status.SetPayload(kFaultUrl, absl::Cord(std::string(1, static_cast<char>(fault))));
  return status;
}

Fault Classify(const absl::Status& status) {
  if (status.ok()) return Fault::kNone;
  if (const auto named = status.GetPayload(kFaultUrl)) return static_cast<Fault>((*named)[0]);
  switch (status.code()) {
    case absl::StatusCode::kDeadlineExceeded:
      return Fault::kNoAnswer;
    case absl::StatusCode::kUnavailable:
      return Fault::kOutage;
    case absl::StatusCode::kCancelled:
      return Fault::kStop;
    case absl::StatusCode::kDataLoss:
      return Fault::kGap;
    default:
      return Fault::kFatal;
  }
}

}  // namespace walpost
