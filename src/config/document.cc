#include "walpost/config/document.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "rapidjson/document.h"
#include "rapidjson/error/en.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "yaml-cpp/yaml.h"

namespace walpost {
namespace {

using NodeKind = DocumentNode::Kind;

// Copies a library's tree within the limits, which also bound what YAML's aliases expand to.
class TreeCopier {
 public:
  absl::Status Copy(const rapidjson::Value& value, int depth, DocumentNode& node) {
    if (value.IsString() || value.IsBool()) {
      node.kind = NodeKind::kText;
      node.text = value.IsBool() ? (value.IsTrue() ? "true" : "false") : TextOf(value);
    }
    RETURN_IF_ERROR(Count(node, depth));
    if (value.IsArray()) {
      node.kind = NodeKind::kList;
      for (const rapidjson::Value& item : value.GetArray()) {
        RETURN_IF_ERROR(Copy(item, depth + 1, node.children.emplace_back()));
      }
    } else if (value.IsObject()) {
      node.kind = NodeKind::kMap;
      for (const auto& member : value.GetObject()) {
        RETURN_IF_ERROR(Copy(member.value, depth + 1, AddMember(node, TextOf(member.name))));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Copy(const YAML::Node& value, int depth, DocumentNode& node) {
    if (value.IsScalar()) {
      node.kind = NodeKind::kText;
      node.text = value.Scalar();
    }
    RETURN_IF_ERROR(Count(node, depth));
    if (value.IsSequence()) {
      node.kind = NodeKind::kList;
      for (const YAML::Node& item : value) {
        RETURN_IF_ERROR(Copy(item, depth + 1, node.children.emplace_back()));
      }
    } else if (value.IsMap()) {
      node.kind = NodeKind::kMap;
      for (const auto& member : value) {
        RETURN_IF_ERROR(Copy(member.second, depth + 1, AddMember(node, member.first.Scalar())));
      }
      ApplyMergeKey(node);
    }
    return absl::OkStatus();
  }

 private:
  static std::string TextOf(const rapidjson::Value& value) {
    return {value.GetString(), value.GetStringLength()};
  }

  static DocumentNode& AddMember(DocumentNode& map, const std::string& name) {
    return map.children.emplace_back(
        DocumentNode{.name = std::string(absl::StripAsciiWhitespace(name))});
  }

  // "<<: *anchor" brings in that map's members, under the map's own.
  static void ApplyMergeKey(DocumentNode& map) {
    const DocumentNode* base = map.Find("<<");
    if (base == nullptr || base->kind != NodeKind::kMap) return;
    std::vector<DocumentNode> members = base->children;
    for (DocumentNode& own : map.children) {
      if (own.name != "<<") members.push_back(std::move(own));
    }
    map.children = std::move(members);
  }

  absl::Status Count(const DocumentNode& node, int depth) {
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

size_t LineAt(absl::string_view text, size_t offset) {
  const absl::string_view before = text.substr(0, offset);
  return 1 + std::count(before.begin(), before.end(), '\n');
}

}  // namespace

const DocumentNode* DocumentNode::Find(absl::string_view member) const {
  const auto found = std::find_if(children.rbegin(), children.rend(),
                                  [&](const DocumentNode& child) { return child.name == member; });
  return found == children.rend() ? nullptr : &*found;
}

std::string DocumentNode::Text(absl::string_view member) const {
  const DocumentNode* node = Find(member);
  return node == nullptr ? "" : std::string(absl::StripAsciiWhitespace(node->text));
}

absl::StatusOr<DocumentNode> ParseJsonDocument(absl::string_view text) {
  constexpr unsigned kFlags = rapidjson::kParseIterativeFlag | rapidjson::kParseCommentsFlag |
                              rapidjson::kParseTrailingCommasFlag |
                              rapidjson::kParseNumbersAsStringsFlag;
  rapidjson::Document document;
  if (document.Parse<kFlags>(text.data(), text.size()).HasParseError()) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is not valid JSON, on line ", LineAt(text, document.GetErrorOffset()),
                     ": ", rapidjson::GetParseError_En(document.GetParseError())));
  }
  DocumentNode root;
  RETURN_IF_ERROR(TreeCopier().Copy(document, 0, root));
  return root;
}

absl::StatusOr<DocumentNode> ParseYamlDocuments(absl::string_view text) {
  DocumentNode documents{.kind = NodeKind::kList};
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
