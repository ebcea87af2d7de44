#include "walpost/ops/record_digest.h"

#include <algorithm>
#include <bit>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/feed/replay_feed.h"
#include "walpost/text/json_text.h"

namespace walpost {
namespace {

constexpr size_t kMostDifferences = 10;

// Debezium drops members that are null or empty arrays, pads objects in arrays with nulls and
// reorders their members, rounds numbers to doubles, and sends a payload that it cannot type as a
// string. That payload is the value or, in an envelope, one of its members.
uint64_t HashExpanded(const JsonNode& node, int depth, RecordReader& reader) {
  uint64_t hash = static_cast<uint64_t>(node.type);
  for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
    if (node.type == Type::kArray) {
      hash = FoldHash(hash, HashExpanded(*child, depth + 1, reader));
    } else if (!child->is_null() && (child->type != Type::kArray || child->child_count > 0)) {
      hash += FoldHash(HashBytes(UnescapeJson(child->key, reader.arena())),
                       HashExpanded(*child, depth + 1, reader));
    }
  }
  if (node.type == Type::kArray || node.type == Type::kStruct) return hash;
  if (double real = 0; node.type == Type::kFloat64 && absl::SimpleAtod(node.text, &real))
    return FoldHash(hash, std::bit_cast<uint64_t>(real));
  if (node.type != Type::kString || node.text.size() < 2 || node.text.front() != '"')
    return HashBytes(node.text == "-0" ? "0" : node.text);
  const absl::string_view text = UnescapeJson(node.inside(), reader.arena());
  if (depth > 1 || !OpensJsonContainer(text) || !IsValidJson(text))
    return FoldHash(hash, HashBytes(text));
  return HashExpanded(reader.Index(absl::StripAsciiWhitespace(text)), depth, reader);
}

struct Differ {
  void Add(std::string part, const JsonNode* of_row, const JsonNode* of_record) {
    const auto shown = [&](const JsonNode* node) {
      return !with_values ? "" : node == nullptr ? "(absent)" : Excerpt(node->text);
    };
    if (found.size() < kMostDifferences)
      found.push_back({std::move(part), shown(of_row), shown(of_record)});
  }

  void Compare(const std::string& part, const JsonNode* of_row, const JsonNode* of_record,
               bool descend) {
    if (of_row != nullptr && of_record != nullptr && of_row->text == of_record->text) return;
    const size_t before = found.size();
    if (descend && of_row != nullptr && of_record != nullptr && of_row->type == Type::kStruct &&
        of_record->type == Type::kStruct) {
      std::map<absl::string_view, std::pair<const JsonNode*, const JsonNode*>> members;
      for (const JsonNode* each = of_row->first_child; each != nullptr; each = each->next)
        members[each->key].first = each;
      for (const JsonNode* each = of_record->first_child; each != nullptr; each = each->next)
        members[each->key].second = each;
      for (const auto& [key, both] : members) {
        Compare(absl::StrCat(part, part == "value" ? " " : ".", Excerpt(key)), both.first,
                both.second, /*descend=*/true);
      }
    }
    if (found.size() == before) Add(part, of_row, of_record);
  }

  bool with_values = false;
  std::vector<Difference> found = {};
};

}  // namespace

std::optional<uint64_t> RecordDigest::IdOf(const EncodedRecord& record) {
  for (const auto& [name, value] : record.headers) {
    if (name == "id" && value) return FoldHash(HashBytes(record.topic), HashBytes(value));
  }
  return std::nullopt;
}

absl::StatusOr<RecordDigest> RecordDigest::Of(const EncodedRecord& record, Scope scope,
                                              RecordReader& reader) {
  reader.Reset();
  ASSIGN_OR_RETURN(const NullableBytes key, reader.Key(record));
  RecordDigest digest = {.id = IdOf(record),
                         .key = FoldHash(HashBytes(record.topic), HashBytes(key))};
  uint64_t others = digest.key;
  for (const auto& [name, value] : record.headers) {
    digest.replayed |= name == kReplayHeader;
    if (scope != Scope::kKey && IsComparedHeader(name))
      others = FoldHash(FoldHash(others, HashBytes(name)), HashBytes(value));
  }
  digest.content = digest.lenient = others;
  if (scope == Scope::kKey) return digest;
  ASSIGN_OR_RETURN(const NullableBytes value, reader.Value(record));
  digest.content = digest.lenient = FoldHash(others, HashBytes(value));
  if (scope == Scope::kExpanded && value)
    digest.lenient = FoldHash(others, HashExpanded(reader.Index(value), 0, reader));
  return digest;
}

absl::StatusOr<RecordTexts> TextsOf(const EncodedRecord& record, RecordReader& reader) {
  reader.Reset();
  RecordTexts texts;
  const auto add = [&](std::string part, NullableBytes bytes) {
    texts.emplace_back(std::move(part), std::nullopt);
    if (bytes) texts.back().second = std::string(*bytes);
  };
  ASSIGN_OR_RETURN(const NullableBytes key, reader.Key(record));
  add("key", key);
  ASSIGN_OR_RETURN(const NullableBytes value, reader.Value(record));
  add("value", value);
  for (const auto& [name, bytes] : record.headers) {
    if (IsComparedHeader(name)) add(absl::StrCat("header ", Excerpt(name)), bytes);
  }
  return texts;
}

std::vector<Difference> DiffRecords(const RecordTexts& of_row, const RecordTexts& of_record,
                                    bool with_values, RecordReader& reader) {
  reader.Reset();
  const auto find = [&](const RecordTexts& texts, const std::string& part) -> const JsonNode* {
    const auto found = std::ranges::find(texts, part, &RecordTexts::value_type::first);
    return found == texts.end() || !found->second ? nullptr : &reader.Index(*found->second);
  };
  Differ differ = {with_values};
  for (const auto& [part, text] : of_row) {
    const JsonNode* other = find(of_record, part);
    if (text || other != nullptr) differ.Compare(part, find(of_row, part), other, part == "value");
  }
  for (const auto& [part, text] : of_record) {
    if (std::ranges::count(of_row, part, &RecordTexts::value_type::first) == 0)
      differ.Add(part, nullptr, find(of_record, part));
  }
  if (differ.found.empty() && of_row != of_record) differ.found.push_back({"header order", "", ""});
  return std::move(differ.found);
}

}  // namespace walpost
