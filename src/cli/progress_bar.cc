#include "walpost/cli/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "walpost/base/units.h"

namespace walpost {

ProgressBar::ProgressBar(const Clock& clock)
    : clock_(clock), on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (line_is_open_) absl::FPrintF(stderr, "\n");
}

void ProgressBar::operator()(int64_t done, int64_t total) {
  constexpr int64_t kWidth = 30;
  const absl::Time now = clock_.Now();
  start_ = std::min(start_, now);
  if (total == 0 || (now < next_drawing_ && done < total)) return;
  next_drawing_ = now + (on_terminal_ ? absl::Milliseconds(100) : absl::Seconds(5));
  const bool can_tell = done > 1 && done < total && now - start_ > absl::Seconds(1);
  const std::string left =
      can_tell ? absl::StrCat(", ", FormatTimeSpan((now - start_) * (total - done) / done), " left")
               : "";
  line_is_open_ = on_terminal_ && done < total;
  absl::FPrintF(stderr, "%s[%-*s] %3d%%  %d of %d%s%s", on_terminal_ ? "\r\x1b[K" : "", kWidth,
                std::string(kWidth * done / total, '#'), 100 * done / total, done, total, left,
                line_is_open_ ? "" : "\n");
}

}  // namespace walpost
