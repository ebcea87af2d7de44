#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/config/text_file.h"

namespace walpost {

// The keys in one column of the tables under a second-level heading of docs/configuration.md.
inline std::set<std::string> DocumentedKeys(absl::string_view heading, size_t column = 0) {
  const std::string page = ReadTextFile(WALPOST_SOURCE_DIR "/docs/configuration.md").value_or("");
  std::set<std::string> keys;
  bool inside = false;
  for (const absl::string_view line : absl::StrSplit(page, '\n')) {
    if (absl::StartsWith(line, "## ")) inside = line.substr(3) == heading;
    if (!inside || !absl::StartsWith(line, "|")) continue;
    const std::vector<absl::string_view> cells = absl::StrSplit(line.substr(1), '|');
    const std::vector<absl::string_view> pieces = absl::StrSplit(cells.at(column), '`');
    for (size_t i = 1; i < pieces.size(); i += 2) keys.emplace(pieces[i]);
  }
  return keys;
}

}  // namespace walpost
