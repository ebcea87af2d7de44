#include "walpost/config/debezium_server.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/config/keys.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

std::string EnvironmentName(absl::string_view key) {
  std::string name = absl::AsciiStrToUpper(key);
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

// A production build takes the "prod" profile over plain keys, and the environment over both.
Properties ApplyProfileAndEnvironment(const Properties& file) {
  Properties properties = Options(file).Scope("%prod.").All();
  properties.insert(file.begin(), file.end());
  Properties keys_by_variable;
  for (const auto& [key, value] : properties) keys_by_variable[EnvironmentName(key)] = key;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    if (!absl::StartsWith(variable.first, "DEBEZIUM_")) continue;
    const std::string dotted =
        absl::StrReplaceAll(absl::AsciiStrToLower(variable.first), {{"_", "."}});
    properties[keys_by_variable.emplace(variable.first, dotted).first->second] = variable.second;
  }
  return properties;
}

// Expands ${NAME} and ${NAME:default}, where a name is an environment variable or another key.
class VariableExpander {
 public:
  explicit VariableExpander(const Properties& properties) : properties_(properties) {}

  // False past the limits, which a variable that refers to itself runs into.
  bool Expand(absl::string_view key, absl::string_view text, std::string& out, int depth = 0) {
    constexpr int kMaxDepth = 16;
    if (depth > kMaxDepth || text.size() + 1 > bytes_left_) return false;
    bytes_left_ -= text.size() + 1;
    while (!text.empty()) {
      if (absl::ConsumePrefix(&text, "$${") || absl::ConsumePrefix(&text, "\\${")) {
        out += "${";
      } else if (!absl::StartsWith(text, "${")) {
        out.push_back(text.front());
        text.remove_prefix(1);
      } else if (const size_t end = ClosingBrace(text); end == text.size()) {
        absl::StrAppend(&out, std::exchange(text, ""));
      } else {
        if (!ExpandVariable(key, text.substr(2, end - 2), out, depth + 1)) return false;
        text.remove_prefix(end + 1);
      }
    }
    return true;
  }

 private:
  static size_t ClosingBrace(absl::string_view text) {
    int open = 0;
    for (size_t i = 0; i < text.size(); ++i) {
      if (text[i] == '{') ++open;
      if (text[i] == '}' && --open == 0) return i;
    }
    return text.size();
  }

  std::optional<absl::string_view> Lookup(const std::string& name) const {
    for (const std::string& variable : {name, EnvironmentName(name)}) {
      if (const char* value = std::getenv(variable.c_str())) return value;
    }
    const auto found = properties_.find(name);
    if (found == properties_.end()) return std::nullopt;
    return found->second;
  }

  bool ExpandVariable(absl::string_view key, absl::string_view body, std::string& out, int depth) {
    const size_t colon = body.find(':');
    const std::string name(body.substr(0, colon));
    if (const std::optional<absl::string_view> value = Lookup(name)) {
      return Expand(key, *value, out, depth);
    }
    if (colon != absl::string_view::npos) return Expand(key, body.substr(colon + 1), out, depth);
    absl::StrAppend(&out, TakesGroupReferences(key) ? "${" : "${env:", name, "}");
    return true;
  }

  const Properties& properties_;
  size_t bytes_left_ = 4 * kMaxConfigBytes;
};

absl::StatusOr<Properties> ExpandVariables(const Properties& properties) {
  VariableExpander expander(properties);
  Properties expanded;
  for (const auto& [key, value] : properties) {
    if (absl::StartsWith(key, "debezium.") && !expander.Expand(key, value, expanded[key])) {
      return Options().Invalid(key, "its variables refer to themselves, or expand past the limit");
    }
  }
  return expanded;
}

void CopyServerKeys(const Options& server, absl::string_view from, absl::string_view to,
                    Properties& out) {
  for (const auto& [key, value] : server.Scope(from).All()) out[absl::StrCat(to, key)] = value;
}

absl::StatusOr<std::string> ConverterForFormat(const Options& format, const std::string& part,
                                               bool has_apicurio) {
  const std::string name = absl::AsciiStrToLower(format.String(part, "json"));
  if (name == "avro") {
    return has_apicurio ? "io.apicurio.registry.utils.converter.AvroConverter"
                        : "io.confluent.connect.avro.AvroConverter";
  }
  if (name == "json" && has_apicurio && part != "header")
    return "io.apicurio.registry.utils.converter.ExtJsonConverter";
  if (name == "json" || name == "jsonbytearray") {
    return "org.apache.kafka.connect.json.JsonConverter";
  }
  if (name == "simplestring") return "org.apache.kafka.connect.storage.StringConverter";
  if (name == "binary") return "io.debezium.converters.BinaryDataConverter";
  return format.Invalid(part, absl::StrCat("the format ", name,
                                           " is not supported; walpost writes json, "
                                           "jsonbytearray, avro, simplestring and binary"));
}

// `part` is "key", "value" or "header". Its own settings win over those shared by all three.
absl::Status TranslateFormat(const Options& server, const std::string& part, Properties& out) {
  const Options format = server.Scope("debezium.format.");
  const std::string converter = part + ".converter";
  for (const auto& [key, value] : format.All()) {
    const absl::string_view first = absl::string_view(key).substr(0, key.find('.'));
    if (first != "key" && first != "value" && first != "header") {
      out[absl::StrCat(converter, ".", key)] = value;
    }
  }
  CopyServerKeys(format, part + ".", converter + ".", out);
  if (auto named = out.extract(converter + ".class")) {
    out[converter] = named.mapped();
    return absl::OkStatus();
  }
  const bool has_apicurio = out.contains(converter + ".apicurio.registry.url");
  ASSIGN_OR_RETURN(out[converter], ConverterForFormat(format, part, has_apicurio));
  return absl::OkStatus();
}

// Debezium Server leaves the partition to the producer, so applying these would move keys.
void DropPartitionPlacements(RawConfig& raw) {
  for (auto& [key, value] : raw.connector) {
    if (!absl::EndsWith(key, ".table.fields.additional.placement")) continue;
    std::vector<std::string> entries = absl::StrSplit(value, ',');
    const size_t dropped = std::erase_if(entries, [](const std::string& entry) {
      const std::vector<absl::string_view> parts = absl::StrSplit(entry, ':');
      return parts.size() > 1 &&
             absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(parts[1]), "partition");
    });
    if (dropped == 0) continue;
    value = absl::StrJoin(entries, ",");
    raw.warnings.push_back(
        absl::StrCat("`", key, "`: a partition placement has no effect, as in Debezium Server"));
  }
}

void MoveWorkerKeys(RawConfig& raw) {
  for (auto entry = raw.connector.begin(); entry != raw.connector.end();) {
    const auto current = entry++;
    const std::string& key = current->first;
    if (absl::StartsWith(key, "offset.storage") || absl::StartsWith(key, "offset.flush.") ||
        absl::StartsWith(key, "config.providers")) {
      raw.worker.insert(raw.connector.extract(current));
    }
  }
}

}  // namespace

bool IsDebeziumServerConfig(const Properties& properties) {
  return std::any_of(properties.begin(), properties.end(), [](const auto& entry) {
    return absl::StartsWith(entry.first, "debezium.source.") ||
           absl::StartsWith(entry.first, "debezium.sink.");
  });
}

absl::StatusOr<RawConfig> TranslateDebeziumServer(const Properties& file,
                                                  const Properties& overrides) {
  Properties written = ApplyProfileAndEnvironment(file);
  for (const auto& [key, value] : overrides) written[key] = value;
  ASSIGN_OR_RETURN(const Properties expanded, ExpandVariables(written));
  const Options server(expanded);
  ASSIGN_OR_RETURN(const std::string sink, server.Required("debezium.sink.type"));
  if (!absl::EqualsIgnoreCase(sink, "kafka")) {
    return server.Invalid(
        "debezium.sink.type",
        absl::StrCat("the sink ", sink, " is not supported; walpost writes only to kafka"));
  }
  RawConfig raw;
  CopyServerKeys(server, "debezium.source.", "", raw.connector);
  CopyServerKeys(server, "debezium.transforms", "transforms", raw.connector);
  CopyServerKeys(server, "debezium.predicates", "predicates", raw.connector);
  CopyServerKeys(server, "debezium.sink.kafka.producer.", "producer.override.", raw.connector);
  for (const char* part : {"key", "value", "header"}) {
    RETURN_IF_ERROR(TranslateFormat(server, part, raw.connector));
  }
  MoveWorkerKeys(raw);
  DropPartitionPlacements(raw);
  // The offset is stored under the sink's type. Whether a written name wins depends on the version.
  raw.offset_name = raw.connector.contains("name") ? "" : "kafka";
  for (const std::string& key : server.UnaskedKeys()) {
    if (!file.contains(key)) continue;
    raw.warnings.push_back(absl::StrCat("`", key, "` has no effect in walpost"));
  }
  return raw;
}

}  // namespace walpost
