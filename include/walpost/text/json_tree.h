// The structure of a document, for the work that a plain copy cannot do. Unlike a parser's tree it
// keeps the text of every value, so no digit and no repeated member is lost.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"
#include "walpost/model/schema.h"
#include "walpost/text/text_writer.h"

namespace walpost {

struct JsonNode {
  // The type that Debezium infers: kStruct, kArray, kString, kBoolean, kInt32, kInt64 or kFloat64,
  // and kBytes for null.
  Type type = Type::kBytes;
  uint32_t child_count = 0;
  absl::string_view key;   // Of a member: the text between its quotes, still escaped.
  absl::string_view text;  // The whole value.
  const JsonNode* first_child = nullptr;
  const JsonNode* next = nullptr;

  bool is_null() const { return type == Type::kBytes; }
  // The text between a string's quotes, still escaped.
  absl::string_view inside() const { return text.substr(1, text.size() - 2); }
};

inline constexpr int kMaxJsonDepth = 1000;

// Indexes valid `json` in `arena`. Fails beyond kMaxJsonDepth levels, and where the paths of its
// objects and arrays, which name their schemas, add up to more than 16 MiB.
absl::StatusOr<const JsonNode*> IndexJson(absl::string_view json, Arena& arena);

// The same, for work that needs only the keys and types of what arrays hold. In a large document it
// leaves out each element that has those of an earlier one, and so takes no memory for it.
// `child_count` still counts them all.
absl::StatusOr<const JsonNode*> IndexJsonShape(absl::string_view json, Arena& arena);

// Appends the keys and types of `node`. Documents with one outline have one inferred schema.
void AppendOutline(const JsonNode& node, TextWriter& out);

// The ways in which Debezium's expansion loses data, for the places that ask for them.
struct JsonLosses {
  bool null_members = false;
  bool empty_array_members = false;
  bool digits = false;  // Numbers other than integers are rounded to doubles.

  bool any() const { return null_members || empty_array_members || digits; }
};

// Valid `json` after `losses`, in `arena` or in place. Fails as IndexJson does.
absl::StatusOr<absl::string_view> ApplyLosses(absl::string_view json, JsonLosses losses,
                                              Arena& arena);

// The name of the schema of member `key` in an object whose schema is named `parent`.
std::string MemberSchemaName(absl::string_view parent, absl::string_view key);

}  // namespace walpost
