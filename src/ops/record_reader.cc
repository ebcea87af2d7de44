#include "walpost/ops/record_reader.h"

#include <functional>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/feed/replay_feed.h"

namespace walpost {

uint64_t HashBytes(NullableBytes bytes) {
  return bytes ? std::hash<std::string_view>()({bytes->data(), bytes->size()}) : 1;
}

// Hashes of fields are added up, so the result must not be linear in either argument.
uint64_t FoldHash(uint64_t state, uint64_t hash) {
  uint64_t mixed = (state ^ (state >> 29)) * 0x9e3779b97f4a7c15 + hash;
  mixed = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93;
  return mixed ^ (mixed >> 32);
}

bool IsComparedHeader(absl::string_view name) {
  return !absl::StartsWith(name, "__debezium.") && !absl::StartsWith(name, "apicurio.") &&
         name != "traceparent" && name != "tracestate" && name != "baggage" &&
         name != kReplayHeader;
}

std::string Excerpt(absl::string_view text) {
  constexpr size_t kLongestExcerpt = 200;
  return absl::StrCat(ValidUtf8(text.substr(0, kLongestExcerpt)),
                      text.size() > kLongestExcerpt ? "..." : "");
}

absl::StatusOr<NullableBytes> RecordReader::Open(const RegisteredReader& decoder,
                                                 NullableBytes bytes, const EncodedRecord& record) {
  if (!bytes) return bytes;
  if (!decoder) return NullableBytes(WithoutSchema(*bytes));
  const absl::StatusOr<absl::string_view> text = decoder(*bytes, record.headers, arena_);
  if (HoldsStream(text.status())) return bytes;
  RETURN_IF_ERROR(text.status());
  return NullableBytes(*text);
}

// A schema is often ten times the size of its payload, so each is parsed only once.
absl::string_view RecordReader::WithoutSchema(absl::string_view text) {
  constexpr size_t kMostOpenings = 8;
  if (!absl::StartsWith(text, R"({"schema":)") || text.back() != '}') return text;
  for (const std::string& opening : openings_) {
    if (absl::StartsWith(text, opening))
      return text.substr(opening.size(), text.size() - opening.size() - 1);
  }
  const JsonNode& root = Index(text);
  if (root.child_count != 2) return text;
  const JsonNode& schema = *root.first_child;
  const JsonNode& payload = *schema.next;
  if (payload.key != "payload" ||
      !(schema.is_null() || absl::StartsWith(schema.text, R"({"type":)")))
    return text;
  if (openings_.size() == kMostOpenings) openings_.pop_back();
  openings_.emplace(openings_.begin(), text.data(), payload.text.data());
  return payload.text;
}

const JsonNode& RecordReader::Index(NullableBytes text) {
  const absl::string_view json = text.value_or("null");
  const absl::StatusOr<const JsonNode*> root = IndexJson(json, arena_);
  // IndexJson() takes any word that starts with an n for null.
  if (root.ok() && (*root)->text.size() == json.size() && (*root)->is_null() == (json == "null"))
    return **root;
  JsonNode& whole = arena_.Allocate<JsonNode>(1)[0];
  whole.type = Type::kString;
  whole.text = json;
  return whole;
}

}  // namespace walpost
