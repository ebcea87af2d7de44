#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace walpost {

// The findings of `walpost check`.
class Report {
 public:
  enum class Level { kOk, kNote, kWarning, kProblem };

  void Add(Level level, absl::string_view subject, absl::string_view message);
  bool has_problems() const;

  std::string ToText() const;
  std::string ToJson() const;

 private:
  struct Finding {
    Level level;
    std::string subject;
    std::string message;
  };

  std::vector<Finding> findings_;
};

}  // namespace walpost
