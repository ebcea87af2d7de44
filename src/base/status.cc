#include "walpost/base/status.h"

#include <cstdlib>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/log.h"

namespace walpost {

absl::Status Annotate(const absl::Status& status, absl::string_view context) {
  if (status.ok()) return status;
  absl::Status annotated(status.code(), absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload([&](absl::string_view url, const absl::Cord& payload) {
    annotated.SetPayload(url, payload);
  });
  return annotated;
}

void CheckFailed(const char* condition, const char* file, int line) {
  LogError("internal error at ", file, ":", line, ": expected ", condition);
  std::abort();
}

}  // namespace walpost
