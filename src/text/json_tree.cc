#include "walpost/text/json_tree.h"

#include <charconv>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr size_t kMaxPathBytes = 16 << 20;

Type JsonNumberType(absl::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return Type::kFloat64;
  return value == static_cast<int32_t>(value) ? Type::kInt32 : Type::kInt64;
}

// Leaving out elements takes allocations, which the nodes of a smaller document are not worth.
constexpr size_t kLargeJsonBytes = 64 << 10;

bool HaveSameShape(const JsonNode& a, const JsonNode& b) {
  if (a.type != b.type || a.key != b.key) return false;
  const JsonNode* other = b.first_child;
  for (const JsonNode* child = a.first_child; child != nullptr; child = child->next) {
    if (other == nullptr || !HaveSameShape(*child, *std::exchange(other, other->next)))
      return false;
  }
  return other == nullptr;
}

// The text is known to be valid, so this only has to find where values start and end.
class JsonIndexer {
 public:
  JsonIndexer(absl::string_view json, Arena& arena, bool drops_repeats)
      : json_(json), arena_(arena), drops_repeats_(drops_repeats) {}

  absl::Status Read(JsonNode& node, int depth, size_t path_bytes) {
    const char first = SkipToToken();
    const size_t start = at_;
    if (first == '{' || first == '[') {
      node.type = first == '{' ? Type::kStruct : Type::kArray;
      RETURN_IF_ERROR(ReadChildren(node, depth + 1, path_bytes));
    } else if (first == '"') {
      node.type = Type::kString;
      SkipString();
    } else {
      while (at_ < json_.size() && !EndsScalar(json_[at_])) ++at_;
      if (at_ == start) return EventFault("the JSON is not valid");
      node.type = first == 'n'                   ? Type::kBytes
                  : first == 't' || first == 'f' ? Type::kBoolean
                                                 : JsonNumberType(json_.substr(start, at_ - start));
    }
    node.text = json_.substr(start, at_ - start);
    return absl::OkStatus();
  }

 private:
  static bool IsFiller(char byte) {
    return byte == ',' || byte == ':' || absl::ascii_isspace(byte);
  }
  static bool EndsScalar(char byte) { return IsFiller(byte) || byte == '}' || byte == ']'; }

  // The first byte of the next token, or zero at the end.
  char SkipToToken() {
    while (at_ < json_.size() && IsFiller(json_[at_])) ++at_;
    return at_ < json_.size() ? json_[at_] : '\0';
  }

  // Returns what is between the quotes.
  absl::string_view SkipString() {
    const size_t start = at_ = std::min(at_ + 1, json_.size());
    while (at_ < json_.size() && json_[at_] != '"') at_ += json_[at_] == '\\' ? 2 : 1;
    const absl::string_view inside = json_.substr(start, at_ - start);
    at_ = std::min(at_ + 1, json_.size());
    return inside;
  }

  absl::Status ReadChildren(JsonNode& node, int depth, size_t path_bytes) {
    total_path_bytes_ += path_bytes;
    if (depth > kMaxJsonDepth || total_path_bytes_ > kMaxPathBytes) {
      return EventFault("the JSON is nested too deeply to be taken apart (the limits are ",
                        kMaxJsonDepth, " levels and 16 MiB of member paths)");
    }
    ++at_;
    if (drops_repeats_) [[unlikely]]
      return ReadDistinctChildren(node, depth, path_bytes);
    const JsonNode** link = &node.first_child;
    for (char next = SkipToToken(); next != '}' && next != ']'; next = SkipToToken()) {
      JsonNode& child = arena_.Allocate<JsonNode>(1)[0];
      if (node.type == Type::kStruct) child.key = SkipString();
      RETURN_IF_ERROR(Read(child, depth, path_bytes + child.key.size()));
      *link = &child;
      link = &child.next;
      ++node.child_count;
    }
    ++at_;
    return absl::OkStatus();
  }

  // Leaves the hash of the node's shape in `shape_`.
  absl::Status ReadDistinctChildren(JsonNode& node, int depth, size_t path_bytes) {
    absl::flat_hash_map<size_t, const JsonNode*> elements;
    size_t shape = 0;
    const JsonNode** link = &node.first_child;
    for (char next = SkipToToken(); next != '}' && next != ']'; next = SkipToToken()) {
      const size_t nodes_before = used_nodes_++;
      if (nodes_before == nodes_.size()) nodes_.push_back(arena_.Allocate<JsonNode>(1).data());
      JsonNode& child = *nodes_[nodes_before] = {};
      if (node.type == Type::kStruct) child.key = SkipString();
      shape_ = 0;
      RETURN_IF_ERROR(Read(child, depth, path_bytes + child.key.size()));
      ++node.child_count;
      const size_t child_shape = absl::HashOf(shape_, child.type, child.key);
      if (node.type == Type::kArray) {
        const auto [earlier, is_new] = elements.try_emplace(child_shape, &child);
        if (!is_new && HaveSameShape(*earlier->second, child)) {
          used_nodes_ = nodes_before;
          continue;
        }
      }
      shape = absl::HashOf(shape, child_shape);
      *link = &child;
      link = &child.next;
    }
    ++at_;
    shape_ = shape;
    return absl::OkStatus();
  }

  absl::string_view json_;
  Arena& arena_;
  bool drops_repeats_;
  std::vector<JsonNode*> nodes_;  // Those past `used_nodes_` were dropped, and serve again.
  size_t used_nodes_ = 0;
  size_t shape_ = 0;
  size_t at_ = 0;
  size_t total_path_bytes_ = 0;
};

void AppendAfterLosses(const JsonNode& node, JsonLosses losses, TextWriter& out) {
  const bool is_object = node.type == Type::kStruct;
  if (!is_object && node.type != Type::kArray) {
    double real = 0;
    if (losses.digits && node.type == Type::kFloat64 && absl::SimpleAtod(node.text, &real) &&
        std::isfinite(real)) {
      return out.AppendDouble(real);
    }
    return out.Append(node.text);
  }
  out.Append(is_object ? '{' : '[');
  const size_t start = out.size();
  for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
    const bool is_empty_array = child->type == Type::kArray && child->child_count == 0;
    if (is_object && ((losses.null_members && child->is_null()) ||
                      (losses.empty_array_members && is_empty_array))) {
      continue;
    }
    if (out.size() != start) out.Append(',');
    if (is_object) {
      out.Append('"');
      out.Append(child->key);
      out.Append("\":");
    }
    AppendAfterLosses(*child, losses, out);
  }
  out.Append(is_object ? '}' : ']');
}

absl::StatusOr<const JsonNode*> IndexDocument(absl::string_view json, Arena& arena,
                                              bool drops_repeats) {
  JsonNode& root = arena.Allocate<JsonNode>(1)[0];
  RETURN_IF_ERROR(JsonIndexer(json, arena, drops_repeats).Read(root, 0, 0));
  return &root;
}

}  // namespace

absl::StatusOr<const JsonNode*> IndexJson(absl::string_view json, Arena& arena) {
  return IndexDocument(json, arena, /*drops_repeats=*/false);
}

absl::StatusOr<const JsonNode*> IndexJsonShape(absl::string_view json, Arena& arena) {
  return IndexDocument(json, arena, /*drops_repeats=*/json.size() > kLargeJsonBytes);
}

void AppendOutline(const JsonNode& node, TextWriter& out) {
  out.Append(static_cast<char>('a' + static_cast<int>(node.type)));
  if (node.type != Type::kStruct && node.type != Type::kArray) return;
  size_t previous = out.size();
  for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
    const size_t start = out.size();
    if (node.type == Type::kStruct) {
      out.Append('"');
      out.Append(child->key);
      out.Append('"');
    }
    AppendOutline(*child, out);
    // A run of like elements counts once, so that an array's length makes no difference.
    if (node.type == Type::kArray &&
        out.text().substr(previous, start - previous) == out.text().substr(start)) {
      out.Truncate(start);
    } else {
      previous = start;
    }
  }
  out.Append(')');
}

absl::StatusOr<absl::string_view> ApplyLosses(absl::string_view json, JsonLosses losses,
                                              Arena& arena) {
  if (!losses.any()) return json;
  ASSIGN_OR_RETURN(const JsonNode* root, IndexJson(json, arena));
  TextWriter out(arena);
  out.Reserve(json.size());
  AppendAfterLosses(*root, losses, out);
  return out.text();
}

std::string MemberSchemaName(absl::string_view parent, absl::string_view key) {
  return absl::StrCat(parent, parent.empty() ? "" : ".", key);
}

}  // namespace walpost
