#include "walpost/convert/avro_type.h"

#include <deque>
#include <map>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

using AvroKind = AvroType::Kind;

// In the order of AvroType::Kind.
constexpr absl::string_view kAvroKindWords[] = {
    "null",  "boolean", "int",    "long", "float", "double", "bytes",     "string",
    "array", "map",     "record", "enum", "fixed", "union",  "named type"};

absl::Status NotAvro() { return absl::InvalidArgumentError("it is not an Avro schema"); }

class AvroParser {
 public:
  AvroParser(std::deque<AvroType>& types, Arena& arena) : types_(types), arena_(arena) {}

  absl::StatusOr<const AvroType*> Read(const JsonNode* node, const std::string& space) {
    if (node == nullptr) return NotAvro();
    if (node->type == Type::kString) return Named(TextOf(node), space);
    if (node->type == Type::kArray) {
      AvroType& type = types_.emplace_back(AvroType{.kind = AvroKind::kUnion});
      for (const JsonNode* branch = node->first_child; branch != nullptr; branch = branch->next) {
        if (branch->type == Type::kArray) return NotAvro();
        ASSIGN_OR_RETURN(const AvroType* inner, Read(branch, space));
        type.members.push_back({"", inner});
      }
      return &type;
    }
    const std::optional<AvroKind> kind = KindOf(TextOf(Member(*node, "type")), AvroKind::kFixed);
    if (!kind) return Read(Member(*node, "type"), space);
    AvroType& type = types_.emplace_back(AvroType{.kind = *kind});
    type.logical_type = TextOf(Member(*node, "logicalType"));
    type.connect_name = TextOf(Member(*node, "connect.name"));
    if (type.logical_type == "decimal") {
      const JsonNode* stated = Member(*node, "scale");
      int scale = 0;
      type.scale = stated != nullptr && absl::SimpleAtoi(stated->text, &scale) ? scale : 0;
    }
    if (*kind == AvroKind::kArray || *kind == AvroKind::kMap) {
      ASSIGN_OR_RETURN(const AvroType* items,
                       Read(Member(*node, *kind == AvroKind::kMap ? "values" : "items"), space));
      type.members.push_back({"", items});
    } else if (*kind >= AvroKind::kRecord) {
      RETURN_IF_ERROR(Define(*node, space, type));
    }
    return &type;
  }

 private:
  static const JsonNode* Member(const JsonNode& object, absl::string_view key) {
    const JsonNode* member = object.type == Type::kStruct ? object.first_child : nullptr;
    while (member != nullptr && member->key != key) member = member->next;
    return member;
  }

  static std::optional<AvroKind> KindOf(absl::string_view word, AvroKind last) {
    const auto index = absl::c_find(kAvroKindWords, word) - kAvroKindWords;
    if (index > static_cast<int>(last)) return std::nullopt;
    return static_cast<AvroKind>(index);
  }

  static std::string FullName(const std::string& name, const std::string& space) {
    return space.empty() || absl::StrContains(name, '.') ? name : absl::StrCat(space, ".", name);
  }

  std::string TextOf(const JsonNode* node) {
    if (node == nullptr || node->type != Type::kString) return "";
    return std::string(UnescapeJson(node->inside(), arena_));
  }

  const AvroType* Named(const std::string& name, const std::string& space) {
    if (const std::optional<AvroKind> kind = KindOf(name, AvroKind::kString))
      return &types_.emplace_back(AvroType{.kind = *kind});
    for (const std::string& candidate : {FullName(name, space), name}) {
      if (const auto found = named_.find(candidate); found != named_.end()) return found->second;
    }
    return &types_.emplace_back(
        AvroType{.kind = AvroKind::kReference, .name = FullName(name, space)});
  }

  absl::Status Define(const JsonNode& node, const std::string& outer_space, AvroType& type) {
    const JsonNode* stated_space = Member(node, "namespace");
    type.name = FullName(TextOf(Member(node, "name")),
                         stated_space != nullptr ? TextOf(stated_space) : outer_space);
    named_.emplace(type.name, &type);
    if (type.kind == AvroKind::kFixed) return absl::OkStatus();
    const size_t dot = type.name.rfind('.');
    const std::string space = dot == std::string::npos ? "" : type.name.substr(0, dot);
    const JsonNode* list = Member(node, type.kind == AvroKind::kEnum ? "symbols" : "fields");
    if (list == nullptr || list->type != Type::kArray) return NotAvro();
    for (const JsonNode* item = list->first_child; item != nullptr; item = item->next) {
      if (type.kind == AvroKind::kEnum) {
        type.members.push_back({TextOf(item)});
        continue;
      }
      ASSIGN_OR_RETURN(const AvroType* inner, Read(Member(*item, "type"), space));
      const JsonNode* fallback = Member(*item, "default");
      type.members.push_back({TextOf(Member(*item, "name")), inner,
                              fallback != nullptr ? std::string(fallback->text) : ""});
    }
    return absl::OkStatus();
  }

  std::deque<AvroType>& types_;
  Arena& arena_;
  std::map<std::string, const AvroType*> named_;
};

// Looks for a field that keeps a reader of one schema from reading what another wrote.
class AvroComparison {
 public:
  explicit AvroComparison(bool reader_is_newer) : reader_is_newer_(reader_is_newer) {}

  std::string Compare(const AvroType& written, const AvroType& read, const std::string& path) {
    // The path grows with each record, so its length bounds the recursion.
    if (path.size() > kLongestPathBytes || !seen_.emplace(&written, &read).second) return "";
    if (written.kind == AvroKind::kUnion) {
      for (const AvroType::Member& branch : written.members) {
        if (std::string found = Compare(*branch.type, read, path); !found.empty()) return found;
      }
      return "";
    }
    if (read.kind == AvroKind::kUnion) {
      for (const AvroType::Member& branch : read.members) {
        if (IsPromotable(written.kind, branch.type->kind))
          return Compare(written, *branch.type, path);
      }
    }
    if (written.kind == AvroKind::kNull && read.kind != AvroKind::kNull)
      return At(path, reader_is_newer_ ? "is no longer optional" : "has become optional");
    if (!IsPromotable(written.kind, read.kind)) return At(path, "has changed its type");
    if (read.kind == AvroKind::kArray || read.kind == AvroKind::kMap)
      return Compare(*written.members[0].type, *read.members[0].type, path + "[]");
    return read.kind == AvroKind::kRecord ? CompareFields(written, read, path) : "";
  }

 private:
  static constexpr size_t kLongestPathBytes = 300;

  static std::string At(absl::string_view path, absl::string_view change) {
    if (path.empty()) return absl::StrCat("the whole value ", change);
    return absl::StrCat("the field ", absl::Utf8SafeCEscape(path.substr(1, kLongestPathBytes)), " ",
                        change);
  }

  std::string CompareFields(const AvroType& written, const AvroType& read,
                            const std::string& path) {
    std::map<absl::string_view, const AvroType*> written_fields;
    for (const AvroType::Member& field : written.members) written_fields[field.name] = field.type;
    for (const AvroType::Member& field : read.members) {
      const std::string inner = absl::StrCat(path, ".", field.name);
      if (const auto same = written_fields.find(field.name); same != written_fields.end()) {
        if (std::string found = Compare(*same->second, *field.type, inner); !found.empty())
          return found;
      } else if (field.default_json.empty()) {
        return At(inner,
                  reader_is_newer_ ? "is new and has no default" : "is gone and had no default");
      }
    }
    return "";
  }

  bool reader_is_newer_;
  std::set<std::pair<const AvroType*, const AvroType*>> seen_;
};

}  // namespace

absl::string_view AvroKindName(AvroKind kind) { return kAvroKindWords[static_cast<int>(kind)]; }

bool IsPromotable(AvroKind written, AvroKind read) {
  const auto is_text = [](AvroKind kind) {
    return kind == AvroKind::kBytes || kind == AvroKind::kString;
  };
  return written == read || (is_text(written) && is_text(read)) ||
         (written >= AvroKind::kInt && written < read && read <= AvroKind::kDouble);
}

absl::StatusOr<std::shared_ptr<const AvroType>> ParseAvroSchema(absl::string_view text) {
  if (!IsValidJson(text)) return NotAvro();
  Arena arena;
  const absl::StatusOr<const JsonNode*> tree = IndexJson(text, arena);
  if (!tree.ok()) return absl::InvalidArgumentError("it is nested too deeply");
  const auto types = std::make_shared<std::deque<AvroType>>();
  ASSIGN_OR_RETURN(const AvroType* root, AvroParser(*types, arena).Read(*tree, ""));
  return std::shared_ptr<const AvroType>(types, root);
}

std::string FindBreakingChange(const AvroType& before, const AvroType& after) {
  std::string found = AvroComparison(/*reader_is_newer=*/true).Compare(before, after, "");
  if (!found.empty()) return found;
  return AvroComparison(/*reader_is_newer=*/false).Compare(after, before, "");
}

}  // namespace walpost
