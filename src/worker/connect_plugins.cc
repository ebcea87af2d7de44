// The endpoints under /connector-plugins.
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "walpost/base/status.h"
#include "walpost/config/faulty_keys.h"
#include "walpost/config/keys.h"
#include "walpost/config/posted.h"
#include "walpost/convert/converter.h"
#include "walpost/transform/chain.h"
#include "walpost/worker/connect_api.h"

namespace walpost {
namespace {

bool IsConnectorClass(absl::string_view name) {
  return name == kConnectorClass || name == "PostgresConnector" || name == "Postgres";
}

std::set<std::string> DefinedKeys() {
  std::set<std::string> keys;
  for (const KeyRule& rule : KeyRules()) {
    if (rule.support == KeySupport::kHonoured && !absl::EndsWith(rule.key, "*"))
      keys.emplace(rule.key);
  }
  return keys;
}

Json DefinitionOf(const std::string& key) {
  const bool required = key == "name" || key == "connector.class" || key == "topic.prefix" ||
                        key == "database.hostname" || key == "database.user" ||
                        key == "database.dbname";
  return Json::Object({{"name", key},
                       {"type", IsSecretKey(key) ? "PASSWORD" : "STRING"},
                       {"required", required},
                       {"default_value", Json()},
                       {"importance", required ? "HIGH" : "LOW"},
                       {"documentation", "See docs/reference/configuration.md."},
                       {"group", "Common"},
                       {"order_in_group", -1},
                       {"width", "NONE"},
                       {"display_name", key},
                       {"dependents", Json::Array({})}});
}

std::vector<std::string> FindFaults(const Call& call, const Properties& posted) {
  const absl::StatusOr<std::string> name = Options(posted).Required("name");
  const auto runner = call.supervisor.Find(name.value_or(""));
  const absl::StatusOr<Properties> config = RestoreSecrets(
      posted,
      runner.ok() ? (*runner)->config().sources().posted.value_or(Properties()) : Properties());
  std::vector<std::string> faults = config.ok()
                                        ? call.supervisor.Validate(name.value_or(""), *config)
                                        : std::vector{std::string(config.status().message())};
  if (!name.ok()) faults.emplace_back(name.status().message());
  return faults;
}

// A fault that is no one key's goes with the name.
std::string KeyToBlame(const std::string& fault, const Properties& posted) {
  if (!absl::StartsWith(fault, "`")) return "name";
  const std::string key = KeyOfFault(fault);
  // The Kafka client's faults have Java's names for its keys.
  const std::string overridden = "producer.override." + key;
  return WithoutSalt(!posted.contains(key) && posted.contains(overridden) ? overridden : key);
}

}  // namespace

Answer ListPlugins(const Call& call) {
  std::vector<Json> plugins;
  const auto add = [&](const std::string& name, const char* type) {
    plugins.push_back(
        Json::Object({{"class", name}, {"type", type}, {"version", WALPOST_VERSION}}));
  };
  add(kConnectorClass, "source");
  const auto only = call.request.query.find("connectorsOnly");
  if (only != call.request.query.end() && absl::EqualsIgnoreCase(only->second, "false")) {
    for (const std::string& name : TransformClassNames()) add(name, "transformation");
    for (const char* name : {"HasHeaderKey", "RecordIsTombstone", "TopicNameMatches"})
      add(absl::StrCat("org.apache.kafka.connect.transforms.predicates.", name), "predicate");
    for (const std::string& name : ConverterClassNames()) {
      if (!absl::EndsWith(name, "HeaderConverter")) add(name, "converter");
      if (!UsesRegistry(name)) add(name, "header_converter");
    }
  }
  return HttpReply::OfJson(Json::Array(plugins));
}

Answer GetPluginConfig(const Call& call) {
  if (!IsConnectorClass(call.subject()))
    return NoSuchResource("walpost lists the keys of ", kConnectorClass, " only");
  std::vector<Json> definitions;
  for (const std::string& key : DefinedKeys()) definitions.push_back(DefinitionOf(key));
  return HttpReply::OfJson(Json::Array(definitions));
}

Answer ValidateConfig(const Call& call) {
  ASSIGN_OR_RETURN(const JsonValue body, ReadBody(call));
  ASSIGN_OR_RETURN(const Properties posted, ReadConfig(body));
  if (!IsConnectorClass(call.subject()) ||
      !IsConnectorClass(Options(posted).String("connector.class", ""))) {
    return BadRequest("The path and `connector.class` must both name ", kConnectorClass);
  }
  const std::vector<std::string> faults = FindFaults(call, posted);
  std::map<std::string, std::vector<Json>> errors;
  for (const std::string& fault : faults) errors[KeyToBlame(fault, posted)].emplace_back(fault);
  const Properties shown = MaskSecrets(posted);
  std::set<std::string> keys = DefinedKeys();
  for (const auto& [key, messages] : errors) keys.insert(key);
  for (const auto& [key, value] : shown) keys.insert(key);
  std::vector<Json> configs;
  for (const std::string& key : keys) {
    const Json value = Json::Object({{"name", key},
                                     {"value", shown.contains(key) ? Json(shown.at(key)) : Json()},
                                     {"recommended_values", Json::Array({})},
                                     {"errors", Json::Array(errors[key])},
                                     {"visible", true}});
    configs.push_back(Json::Object({{"definition", DefinitionOf(key)}, {"value", value}}));
  }
  return HttpReply::OfJson(Json::Object({{"name", kConnectorClass},
                                         {"error_count", faults.size()},
                                         {"groups", Json::Array({"Common"})},
                                         {"configs", Json::Array(configs)}}));
}

}  // namespace walpost
