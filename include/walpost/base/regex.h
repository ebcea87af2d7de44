// Regular expressions in Java's syntax, as Debezium and Kafka Connect read them from a config.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace walpost {

// Copies share the compiled pattern. Any thread may match.
class Regex {
 public:
  enum class Case { kSensitive, kInsensitive };

  static absl::StatusOr<Regex> Compile(absl::string_view pattern,
                                       Case letter_case = Case::kSensitive);

  // Whether the pattern matches the whole of `text`. Fails on text that is not UTF-8, and where
  // matching would take more than a million steps or 8 MiB.
  absl::StatusOr<bool> TryMatch(absl::string_view text) const;

  // The same, where a failure counts as no match.
  bool Matches(absl::string_view text) const;

  const std::string& pattern() const;

 private:
  friend class Replacement;
  struct Code;
  std::shared_ptr<const Code> code_;
};

// A Java replacement string (`$1`, `${name}`, backslash escapes), checked against its pattern.
class Replacement {
 public:
  // Fails on bad syntax, and on a group that `regex` lacks, naming the group.
  static absl::StatusOr<Replacement> Compile(Regex regex, absl::string_view replacement);

  // If the pattern matches the whole of `text`, replaces its first match there. Otherwise `text`.
  absl::StatusOr<std::string> Rewrite(absl::string_view text) const;

  const Regex& regex() const { return regex_; }

 private:
  struct Piece {
    std::string literal;
    int group = -1;  // Follows the literal, unless negative.
  };
  Regex regex_;
  std::vector<Piece> pieces_;
};

}  // namespace walpost
