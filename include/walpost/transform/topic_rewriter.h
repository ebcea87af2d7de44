#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/base/arena.h"
#include "walpost/base/memo.h"
#include "walpost/base/regex.h"
#include "walpost/config/options.h"

namespace walpost {

// An option that holds a pattern or a replacement. With no fallback it is required.
struct TextOption {
  absl::string_view key;
  absl::string_view fallback;
};

// Reads a case-sensitive pattern. A failure names the key.
absl::StatusOr<Regex> ReadRegex(const Options& options, TextOption pattern);

// Reads a pattern and its replacement. A failure names the key.
absl::StatusOr<Replacement> ReadReplacement(const Options& options, TextOption pattern,
                                            TextOption replacement);

// Applies a replacement to topic names, and runs the regular expression only for new ones.
class TopicRewriter {
 public:
  explicit TopicRewriter(Replacement replacement) : replacement_(std::move(replacement)) {}

  // The new topic lives in `arena`.
  absl::Status Rewrite(absl::string_view& topic, Arena& arena);

 private:
  Replacement replacement_;
  Memo<std::string> topics_;
};

}  // namespace walpost
