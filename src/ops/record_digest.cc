#include "walpost/ops/record_digest.h"

#include <functional>
#include <string_view>

#include "absl/strings/match.h"
#include "walpost/feed/replay_feed.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

uint64_t Fold(uint64_t state, NullableBytes bytes) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  const uint64_t hash =
      bytes ? std::hash<std::string_view>()({bytes->data(), bytes->size()}) : kOddMultiplier;
  return (state ^ (state >> 29)) * kOddMultiplier + hash;
}

// The router names a schema after the first event that a run meets.
NullableBytes WithoutSchema(NullableBytes value, Arena& arena) {
  if (!value || !absl::StartsWith(*value, R"({"schema":{"type":)") || !IsValidJson(*value))
    return value;
  arena.Reset();
  const absl::StatusOr<const JsonNode*> root = IndexJson(*value, arena);
  if (!root.ok() || (*root)->child_count != 2) return value;
  const JsonNode& second = *(*root)->first_child->next;
  return second.key == "payload" ? second.text : value;
}

}  // namespace

RecordDigest RecordDigest::Of(const EncodedRecord& record, bool whole, Arena& arena) {
  const uint64_t topic = Fold(0, record.topic);
  RecordDigest digest = {.key = Fold(topic, record.key)};
  digest.content = whole ? Fold(digest.key, WithoutSchema(record.value, arena)) : digest.key;
  for (const auto& [name, value] : record.headers) {
    if (name == "id" && value && !digest.id) digest.id = Fold(topic, value);
    if (name == kReplayHeader) {
      digest.replayed = true;
    } else if (whole && !absl::StartsWith(name, "__debezium.") && name != "traceparent" &&
               name != "tracestate" && name != "baggage") {
      digest.content = Fold(Fold(digest.content, name), value);
    }
  }
  return digest;
}

}  // namespace walpost
