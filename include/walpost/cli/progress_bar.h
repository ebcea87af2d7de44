#pragma once

#include <cstdint>

#include "walpost/base/clock.h"

namespace walpost {

// On standard error: a bar that redraws itself on a terminal, and elsewhere a line now and then.
class ProgressBar {
 public:
  explicit ProgressBar(const Clock& clock);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void operator()(int64_t done, int64_t total);

 private:
  const Clock& clock_;
  bool on_terminal_;
  bool line_is_open_ = false;
  absl::Time start_ = absl::InfiniteFuture();
  absl::Time next_drawing_ = absl::InfinitePast();
};

}  // namespace walpost
