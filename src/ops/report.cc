#include "walpost/ops/report.h"

#include <algorithm>

namespace walpost {

void Report::Add(Level level, absl::string_view subject, absl::string_view message) {
  findings_.push_back({level, std::string(subject), std::string(message)});
}

bool Report::Passes(absl::string_view subject, const absl::Status& status) {
  if (!status.ok()) Add(Level::kFail, subject, status.message());
  return status.ok();
}

bool Report::has_failures() const {
  return std::any_of(findings_.begin(), findings_.end(),
                     [](const Finding& finding) { return finding.level == Level::kFail; });
}

}  // namespace walpost
