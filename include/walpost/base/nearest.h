#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace walpost {

// Finds the name that a misspelt one was meant to be. Letter case makes no difference.
class NearestName {
 public:
  NearestName(absl::string_view wanted, size_t most_edits)
      : wanted_(wanted), limit_(most_edits + 1) {}

  // Of candidates that are equally near, the first wins.
  void Consider(absl::string_view candidate);
  // Empty if none was near enough.
  const std::string& name() const { return nearest_; }

 private:
  const std::string wanted_;
  size_t limit_;
  std::string nearest_;
};

}  // namespace walpost
