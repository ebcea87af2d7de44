#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "walpost/config/text_file.h"

namespace walpost {

// The table rows under a second-level heading of docs/reference/configuration.md, less their first
// bar.
inline std::vector<std::string> DocumentedRows(absl::string_view heading) {
  const std::string page =
      ReadTextFile(WALPOST_SOURCE_DIR "/docs/reference/configuration.md").value_or("");
  std::vector<std::string> rows;
  bool inside = false;
  for (const absl::string_view line : absl::StrSplit(page, '\n')) {
    if (absl::StartsWith(line, "## ")) inside = line.substr(3) == heading;
    if (inside && absl::StartsWith(line, "| ")) rows.emplace_back(line.substr(2));
  }
  return rows;
}

// Adds the words that `text` has in backticks.
inline void AddQuotedKeys(absl::string_view text, std::set<std::string>& keys) {
  const std::vector<absl::string_view> pieces = absl::StrSplit(text, '`');
  for (size_t i = 1; i < pieces.size(); i += 2) keys.emplace(pieces[i]);
}

}  // namespace walpost
