#include "walpost/config/connector_file.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/status.h"
#include "walpost/config/document.h"
#include "walpost/config/java_properties.h"
#include "walpost/config/providers.h"

namespace walpost {
namespace {

absl::Status NotAConnector() {
  return absl::InvalidArgumentError(
      "it is not a connector file: it has no `connector.class` where one belongs. walpost reads "
      "Connect's JSON or properties, a Strimzi KafkaConnector, or Debezium Server's properties; "
      "render Helm values or other templates first");
}

absl::StatusOr<RawConfig> ReadStrimziResource(const JsonValue& resource) {
  const JsonValue* spec = resource.Find("spec");
  const JsonValue* config = spec == nullptr ? nullptr : spec->Find("config");
  if (config == nullptr) {
    return absl::InvalidArgumentError("its KafkaConnector has no `spec.config`");
  }
  RawConfig raw;
  ASSIGN_OR_RETURN(raw.connector, FlattenConfig(*config));
  raw.connector["connector.class"] = spec->Text("class");
  if (const JsonValue* metadata = resource.Find("metadata")) {
    raw.connector["name"] = metadata->Text("name");
  }
  const std::string state = absl::AsciiStrToLower(spec->Text("state"));
  if (state == "paused" || state == "stopped" ||
      absl::EqualsIgnoreCase(spec->Text("pause"), "true")) {
    raw.warnings.emplace_back("the KafkaConnector is paused or stopped, which walpost ignores");
  }
  return raw;
}

absl::StatusOr<RawConfig> ReadRestBody(const JsonValue& body, const JsonValue& config) {
  RawConfig raw;
  ASSIGN_OR_RETURN(raw.connector, FlattenConfig(config));
  if (const std::string name = body.Text("name"); !name.empty()) raw.connector["name"] = name;
  for (const JsonValue& member : body.children) {
    const std::string& key = member.name;
    if (key != "name" && key != "config" && key != "tasks" && key != "type" && key != "walpost") {
      raw.warnings.push_back(absl::StrCat("`", key, "` is outside `config`, and is ignored"));
    }
  }
  return raw;
}

// Collects the connectors in a document, or in a list of them.
void FindConnectors(const JsonValue& node, std::vector<const JsonValue*>& found) {
  const JsonValue* config = node.Find("config");
  const JsonValue& keys = config == nullptr ? node : *config;
  if (node.kind == JsonValue::Kind::kArray) {
    for (const JsonValue& item : node.children) FindConnectors(item, found);
  } else if (absl::EqualsIgnoreCase(node.Text("kind"), "KafkaConnector") ||
             keys.Find("connector.class") != nullptr || keys.Find("database.dbname") != nullptr) {
    found.push_back(&node);
  } else if (const JsonValue* items = node.Find("items")) {
    FindConnectors(*items, found);
  }
}

absl::StatusOr<RawConfig> ReadDocument(const absl::StatusOr<JsonValue>& root) {
  RETURN_IF_ERROR(root.status());
  for (const JsonValue& document : root->children) {
    if (document.Text("kind") == "Template") {
      return absl::InvalidArgumentError(
          "it is an unrendered OpenShift template; render it with `oc process` first");
    }
  }
  std::vector<const JsonValue*> connectors;
  FindConnectors(*root, connectors);
  if (connectors.empty()) return NotAConnector();
  if (connectors.size() > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("it holds ", connectors.size(), " connectors; give each its own file"));
  }
  const JsonValue& connector = *connectors.front();
  if (connector.Find("spec") != nullptr) return ReadStrimziResource(connector);
  if (const JsonValue* config = connector.Find("config")) {
    return ReadRestBody(connector, *config);
  }
  RawConfig raw;
  ASSIGN_OR_RETURN(raw.connector, FlattenConfig(connector));
  return raw;
}

absl::StatusOr<RawConfig> ReadPropertiesFile(absl::string_view text) {
  RawConfig raw;
  ASSIGN_OR_RETURN(raw.connector, ParseJavaProperties(text));
  for (const auto& [key, value] : raw.connector) {
    if (absl::EqualsIgnoreCase(key, "create") &&
        absl::StartsWithIgnoreCase(value, "source connector")) {
      return absl::InvalidArgumentError(
          "it is a ksqlDB statement, not a connector file; put the settings of its WITH clause "
          "in a JSON or properties file");
    }
    if (key == "connector.class" || key == "database.dbname" ||
        absl::StartsWith(key, "debezium.")) {
      if (!absl::StartsWith(value, "\"")) return raw;
      return absl::InvalidArgumentError(absl::StrCat(
          "`", key, "`: in a properties file, quotes are part of the value; remove them all"));
    }
  }
  return NotAConnector();
}

absl::StatusOr<RawConfig> ParseAnyShape(absl::string_view text, absl::string_view file_name) {
  const absl::string_view start = absl::StripLeadingAsciiWhitespace(text);
  if (start.empty()) return absl::InvalidArgumentError("it is empty");
  if (absl::StartsWith(start, "```")) {
    return absl::InvalidArgumentError("it is wrapped in Markdown's ``` lines; remove them");
  }
  if (absl::string_view("{[/").find(start.front()) != absl::string_view::npos) {
    return ReadDocument(ParseJsonDocument(text));
  }
  if (absl::EndsWithIgnoreCase(file_name, ".yaml") || absl::EndsWithIgnoreCase(file_name, ".yml") ||
      absl::StartsWith(start, "apiVersion:") || absl::StrContains(text, "\napiVersion:")) {
    const auto documents =
        ParseYamlDocuments(absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}}));
    if (!documents.ok() && absl::StrContains(text, "\n\t")) {
      return absl::InvalidArgumentError(
          absl::StrCat(documents.status().message(), "; indent with spaces, not tabs"));
    }
    return ReadDocument(documents);
  }
  return ReadPropertiesFile(text);
}

}  // namespace

absl::StatusOr<Properties> FlattenConfig(const JsonValue& map) {
  Properties properties;
  for (const JsonValue& member : map.children) {
    if (member.kind == JsonValue::Kind::kNull) continue;
    std::vector<absl::string_view> items;
    for (const JsonValue& item : member.children) {
      if (member.kind == JsonValue::Kind::kObject || !item.is_scalar()) {
        return absl::InvalidArgumentError(absl::StrCat(
            "`", member.name, "`: a value must be text; write nested keys with dots, as `a.b`"));
      }
      items.push_back(item.text);
    }
    properties[member.name] = items.empty() ? member.text : absl::StrJoin(items, ",");
  }
  return properties;
}

absl::StatusOr<RawConfig> ParseConnectorFile(absl::string_view text, absl::string_view file_name) {
  absl::StatusOr<RawConfig> raw = ParseAnyShape(text, file_name);
  if (!raw.ok() && HasTemplateAction(text) &&
      !absl::StrContains(raw.status().message(), "unrendered")) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is an unrendered template, with {{ ... }} in it; render it first, as with "
                     "`helm template`. As it stands, ",
                     raw.status().message()));
  }
  return raw;
}

}  // namespace walpost
