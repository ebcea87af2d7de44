#include "walpost/config/document.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "yaml-cpp/yaml.h"

namespace walpost {
namespace {

using NodeKind = JsonValue::Kind;

// Copies yaml-cpp's tree within the limits, which also bound what YAML's aliases expand to.
class TreeCopier {
 public:
  absl::Status Copy(const YAML::Node& value, size_t depth, JsonValue& node) {
    if (value.IsScalar()) {
      node.kind = NodeKind::kString;
      node.text = value.Scalar();
    }
    RETURN_IF_ERROR(Count(node, depth));
    if (value.IsSequence()) {
      node.kind = NodeKind::kArray;
      for (const YAML::Node& item : value) {
        RETURN_IF_ERROR(Copy(item, depth + 1, node.children.emplace_back()));
      }
    } else if (value.IsMap()) {
      node.kind = NodeKind::kObject;
      for (const auto& member : value) {
        RETURN_IF_ERROR(Copy(member.second, depth + 1, AddMember(node, member.first.Scalar())));
      }
      ApplyMergeKey(node);
    }
    return absl::OkStatus();
  }

 private:
  static JsonValue& AddMember(JsonValue& map, const std::string& name) {
    return map.children.emplace_back(
        JsonValue{.name = std::string(absl::StripAsciiWhitespace(name))});
  }

  // "<<: *anchor" brings in that map's members, under the map's own.
  static void ApplyMergeKey(JsonValue& map) {
    const JsonValue* base = map.Find("<<");
    if (base == nullptr || base->kind != NodeKind::kObject) return;
    std::vector<JsonValue> members = base->children;
    for (JsonValue& own : map.children) {
      if (own.name != "<<") members.push_back(std::move(own));
    }
    map.children = std::move(members);
  }

  absl::Status Count(const JsonValue& node, size_t depth) {
    if (depth > kMaxDocumentDepth) {
      return absl::InvalidArgumentError(
          absl::StrCat("it is nested deeper than the limit of ", kMaxDocumentDepth, " levels"));
    }
    bytes_ += node.name.size() + node.text.size();
    if (++nodes_ > kMaxDocumentNodes || bytes_ > kMaxConfigBytes) {
      return absl::InvalidArgumentError(absl::StrCat("it holds more than the limit of ",
                                                     kMaxDocumentNodes, " values or ",
                                                     kMaxConfigBytes, " bytes"));
    }
    return absl::OkStatus();
  }

  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

void TrimNames(JsonValue& value) {
  absl::StripAsciiWhitespace(&value.name);
  for (JsonValue& child : value.children) TrimNames(child);
}

size_t LineAt(absl::string_view text, size_t offset) {
  const absl::string_view before = text.substr(0, offset);
  return 1 + std::count(before.begin(), before.end(), '\n');
}

}  // namespace

absl::StatusOr<JsonValue> ParseJsonDocument(absl::string_view text, size_t max_values) {
  ASSIGN_OR_RETURN(JsonValue root,
                   ParseJson(text, {.hand_written = true, .max_values = max_values}));
  TrimNames(root);
  return root;
}

absl::StatusOr<JsonValue> ParseYamlDocuments(absl::string_view text) {
  JsonValue documents{.kind = NodeKind::kArray};
  TreeCopier copier;
  // Split here, because YAML::LoadAll never returns from some malformed input.
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find("\n---", start), text.size() - 1) + 1;
    try {
      RETURN_IF_ERROR(copier.Copy(YAML::Load(std::string(text.substr(start, end - start))), 0,
                                  documents.children.emplace_back()));
    } catch (const YAML::Exception& error) {
      // What follows a colon in the library's message is a piece of the text.
      return absl::InvalidArgumentError(absl::StrCat("it is not valid YAML, on line ",
                                                     LineAt(text, start) + error.mark.line, ": ",
                                                     error.msg.substr(0, error.msg.find(':'))));
    }
    start = end;
  }
  return documents;
}

}  // namespace walpost
