// JSON and YAML as one plain tree of text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace walpost {

struct DocumentNode {
  enum class Kind { kNull, kText, kList, kMap };

  // The last member of that name, or null.
  const DocumentNode* Find(absl::string_view member) const;
  // That member's text, or the empty string.
  std::string Text(absl::string_view member) const;

  Kind kind = Kind::kNull;
  std::string name;  // Of a map's member.
  std::string text;  // Numbers and booleans too, as they were written.
  std::vector<DocumentNode> children;
};

inline constexpr int kMaxDocumentDepth = 32;
inline constexpr size_t kMaxDocumentNodes = 50'000;

// Errors give a line number and never quote the text. Comments and trailing commas are allowed.
absl::StatusOr<DocumentNode> ParseJsonDocument(absl::string_view text);

// A list of the text's documents.
absl::StatusOr<DocumentNode> ParseYamlDocuments(absl::string_view text);

}  // namespace walpost
