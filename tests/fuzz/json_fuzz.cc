// Any bytes, as JSON: nothing may crash, and valid JSON must mean the same after the fast pass.
#include <rapidjson/document.h>

#include "walpost/base/status.h"
#include "walpost/convert/inferred_schema.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

// Compares two trees value by value, repeated members included.
void CheckSameJson(const JsonNode& original, const JsonNode& compact, Arena& arena) {
  CHECK(original.type == compact.type && original.child_count == compact.child_count);
  CHECK(UnescapeJson(original.key, arena) == UnescapeJson(compact.key, arena));
  if (original.type == Type::kString) {
    CHECK(UnescapeJson(original.inside(), arena) == UnescapeJson(compact.inside(), arena));
  } else if (original.type != Type::kStruct && original.type != Type::kArray) {
    CHECK(compact.text == (original.text == "-0" ? "0" : original.text));
  }
  const JsonNode* other = compact.first_child;
  for (const JsonNode* child = original.first_child; child != nullptr; child = child->next) {
    CheckSameJson(*child, *std::exchange(other, other->next), arena);
  }
}

void FuzzJson(absl::string_view input) {
  Arena arena;
  TextWriter compact(arena);
  AppendCompactJson(input, compact);
  TextWriter quoted(arena);
  AppendJsonString(input, quoted);
  UnescapeJson(input, arena);
  const absl::StatusOr<const JsonNode*> tree = IndexJson(input, arena);
  if (tree.ok()) InferSchema(**tree, "payload", arena);
  const auto pruned = ApplyLosses(input, {true, true, true}, arena);
  if (!IsValidJson(input)) return;

  CHECK(IsValidJson(compact.text()));
  rapidjson::Document string;
  string.Parse(quoted.text().data(), quoted.size());
  CHECK(string.IsString() &&
        absl::string_view(string.GetString(), string.GetStringLength()) == input);
  if (!tree.ok()) return;
  CHECK(pruned.ok());
  CheckSameJson(**tree, *IndexJson(compact.text(), arena).value(), arena);
}

}  // namespace
}  // namespace walpost

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  walpost::FuzzJson({reinterpret_cast<const char*>(data), size});
  return 0;
}
