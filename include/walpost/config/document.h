// A config's JSON or YAML as a tree, within limits. Members' names have no space around them.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/base/json_reader.h"

namespace walpost {

inline constexpr size_t kMaxDocumentNodes = 50'000;

// Errors give a line number and never quote the text. Comments and trailing commas are allowed.
absl::StatusOr<JsonValue> ParseJsonDocument(absl::string_view text,
                                            size_t max_values = kMaxDocumentNodes);

// An array of the text's documents, in which every scalar is a string.
absl::StatusOr<JsonValue> ParseYamlDocuments(absl::string_view text);

}  // namespace walpost
