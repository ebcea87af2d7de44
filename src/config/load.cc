#include "walpost/config/load.h"

#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/config/connection_settings.h"
#include "walpost/config/connector_file.h"
#include "walpost/config/credentials.h"
#include "walpost/config/database_settings.h"
#include "walpost/config/debezium_server.h"
#include "walpost/config/event_hubs.h"
#include "walpost/config/java_properties.h"
#include "walpost/config/kafka_settings.h"
#include "walpost/config/keys.h"
#include "walpost/config/old_names.h"
#include "walpost/config/outbox_settings.h"
#include "walpost/config/posted.h"
#include "walpost/config/providers.h"
#include "walpost/config/resolved_config.h"
#include "walpost/config/signal_settings.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

constexpr size_t kMaxKeys = 10'000;
constexpr char kBrokersKey[] = "producer.override.bootstrap.servers";

absl::StatusOr<Properties> ParseOverrides(const std::vector<std::string>& overrides) {
  Properties properties;
  for (const absl::string_view entry : overrides) {
    const size_t equals = entry.find('=');
    const std::string key(absl::StripAsciiWhitespace(entry.substr(0, equals)));
    if (equals == absl::string_view::npos || key.empty()) {
      return absl::InvalidArgumentError("--set takes KEY=VALUE");
    }
    properties[key] = std::string(entry.substr(equals + 1));
  }
  return properties;
}

absl::StatusOr<RawConfig> ReadConnector(const ConfigSources& sources) {
  ASSIGN_OR_RETURN(const Properties overrides, ParseOverrides(sources.overrides));
  if (sources.posted) {
    RawConfig raw = {.connector = overrides};
    raw.connector.insert(sources.posted->begin(), sources.posted->end());
    return raw;
  }
  ASSIGN_OR_RETURN(const std::string text, sources.connector_text
                                               ? *sources.connector_text
                                               : ReadTextFile(sources.connector_path));
  absl::StatusOr<RawConfig> raw = ParseConnectorFile(text, sources.connector_path);
  if (!raw.ok()) return Annotate(raw.status(), sources.connector_path);
  const bool server = IsDebeziumServerConfig(raw->connector);
  if (server) {
    ASSIGN_OR_RETURN(*raw, TranslateDebeziumServer(raw->connector, overrides));
  }
  for (const auto& [key, value] : overrides) {
    if (!server || !absl::StartsWith(key, "debezium.")) raw->connector[key] = value;
  }
  return raw;
}

absl::Status AddWorker(const ConfigSources& sources, RawConfig& raw) {
  ASSIGN_OR_RETURN(Properties worker, ReadWorkerFile(sources));
  raw.worker.merge(worker);
  for (const auto& [key, value] : raw.worker) {
    if (absl::EndsWith(key, "bootstrap.servers") || absl::EndsWith(key, ".converter") ||
        absl::EndsWith(key, "security.protocol") || absl::StartsWith(key, "producer.") ||
        absl::StartsWith(key, "offset.storage.") || key == "config.providers" ||
        key == "exactly.once.source.support" || key == "walpost.signal.directory") {
      return absl::OkStatus();
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat(sources.worker_path,
                   " is not a Connect worker's properties file: it has no `bootstrap.servers`"));
}

absl::Status CheckKeysAndValues(const Properties& properties) {
  if (properties.size() > kMaxKeys) {
    return absl::InvalidArgumentError(
        absl::StrCat("the config has more than the limit of ", kMaxKeys, " keys"));
  }
  for (const auto& [key, value] : properties) {
    if (absl::StrContains(value, '\0')) return Options().Invalid(key, "holds a NUL character");
  }
  return absl::OkStatus();
}

void AddMasked(const Properties& properties, bool known, Properties& masked) {
  for (const auto& [key, value] : properties) {
    if (!absl::StrContains(key, '.') && FindKeyRule(key) == nullptr) continue;
    const bool hidden = HoldsSecret(key, value, known || FindKeyRule(key) != nullptr);
    masked.emplace(WithoutSalt(key), hidden ? kMask : absl::StripAsciiWhitespace(value));
  }
}

// Offline, a value from a provider is unknown. A key that needs one gets a stand-in, and any other
// falls back to its default.
void StandInForReferences(const std::set<std::string>& keys, Properties& properties) {
  for (const std::string& key : keys) {
    std::string& value = properties[key];
    const KeyRule* rule = FindKeyRule(key);
    if (!absl::StrContains(value, "${") || IsSecretKey(key) ||
        (rule != nullptr && rule->support == KeySupport::kRefused)) {
      continue;
    }
    if (key == "topic.prefix" || key == "database.hostname" || key == "database.user" ||
        key == "database.dbname" || TakesGroupReferences(key)) {
      value = "unresolved";
    } else {
      properties.erase(key);
    }
  }
}

// Whether a value is of the posted config, under whichever name its key has by now.
bool WasPosted(const ConfigSources& sources, const std::string& value) {
  const auto is_set = [&](const std::string& entry) { return absl::EndsWith(entry, "=" + value); };
  const auto is_posted = [&](const auto& entry) { return entry.second == value; };
  return sources.posted && absl::c_any_of(*sources.posted, is_posted) &&
         absl::c_none_of(sources.overrides, is_set);
}

absl::StatusOr<std::shared_ptr<const Credentials>> ResolveReferences(
    const ConfigSources& sources, const SecretStores& stores, RawConfig& raw,
    Properties* unresolved = nullptr) {
  ASSIGN_OR_RETURN(ConfigProviders providers,
                   ConfigProviders::Create(Options(raw.worker), sources.offline, stores));
  auto credentials = std::make_shared<Credentials>(providers);
  std::erase_if(raw.worker, [](const auto& entry) {
    return absl::StartsWith(entry.first, "config.providers");
  });
  for (Properties* properties : {&raw.connector, &raw.worker}) {
    const Properties written = *properties;
    ASSIGN_OR_RETURN(const std::set<std::string> referring,
                     providers.Resolve(*properties, unresolved));
    for (const std::string& key : referring) {
      credentials->Add(key, written.at(key), properties->at(key),
                       WasPosted(sources, written.at(key)) ? &sources.allowance : nullptr);
    }
    if (sources.offline) StandInForReferences(referring, *properties);
  }
  return credentials;
}

absl::Status ReadIdentity(Settings& settings) {
  const Options& options = settings.options;
  const std::string class_name = options.String("connector.class", "");
  const std::string simple_name = class_name.substr(class_name.rfind('.') + 1);
  if (absl::StartsWithIgnoreCase(simple_name, "PostgresCdcSource")) {
    return options.Invalid(
        "connector.class",
        absl::StrCat(class_name,
                     " is Confluent Cloud's managed connector, which has keys of its own. Write "
                     "io.debezium.connector.postgresql.PostgresConnector; for `kafka.api.key` and "
                     "`kafka.api.secret`, `producer.override.security.protocol`, "
                     "`producer.override.sasl.mechanism` and `producer.override.sasl.jaas.config`; "
                     "for `output.data.format` and `output.key.format`, `value.converter` and "
                     "`key.converter`; and for `after.state.only`, the transform "
                     "ExtractNewRecordState"));
  }
  if (!class_name.empty() && !absl::EqualsIgnoreCase(simple_name, "PostgresConnector") &&
      !absl::EqualsIgnoreCase(class_name, "Postgres")) {
    return options.Invalid("connector.class",
                           absl::StrCat(class_name,
                                        " is not supported; walpost stands in for "
                                        "io.debezium.connector.postgresql.PostgresConnector"));
  }
  ASSIGN_OR_RETURN(settings.topic_prefix, options.Required("topic.prefix"));
  if (!IsTopicText(settings.topic_prefix)) {
    return options.Invalid("topic.prefix",
                           "may hold only letters, digits, dots, hyphens and underscores");
  }
  const std::string name = options.String("name", "");
  settings.debezium_offsets.connector_name = name;
  settings.name = name.empty() ? settings.topic_prefix : name;
  return absl::OkStatus();
}

void Inherit(const ConfigSources& sources, RawConfig& raw) {
  InheritFromWorker(raw);
  if (!sources.bootstrap_servers.empty()) raw.connector[kBrokersKey] = sources.bootstrap_servers;
}

// What the operator alone has said: the worker's file and the command line, with no connector.
absl::StatusOr<RawConfig> OperatorsConfig(const ConfigSources& sources, const Properties& worker) {
  RawConfig raw = {.worker = worker};
  ASSIGN_OR_RETURN(raw.connector, ParseOverrides(sources.overrides));
  Inherit(sources, raw);
  return raw;
}

// Null for a config that the operator wrote.
absl::StatusOr<std::shared_ptr<const IdentityLimits>> LimitPosted(const ConfigSources& sources,
                                                                  const Properties& worker,
                                                                  const Properties& connector) {
  if (!sources.posted) return nullptr;
  ASSIGN_OR_RETURN(const RawConfig operators, OperatorsConfig(sources, worker));
  RETURN_IF_ERROR(CheckInheritedSecrets(operators.connector, connector));
  return std::make_shared<IdentityLimits>(
      LimitIdentity(operators.connector, connector, sources.allowance));
}

}  // namespace

absl::StatusOr<Properties> ReadWorkerFile(const ConfigSources& sources) {
  if (sources.worker_path.empty()) return Properties();
  if (!sources.worker_text) return ReadJavaProperties(sources.worker_path);
  absl::StatusOr<Properties> worker = ParseJavaProperties(*sources.worker_text);
  RETURN_IF_ERROR(Annotate(worker.status(), sources.worker_path));
  return worker;
}

absl::StatusOr<KafkaSettings> LoadWorkersKafka(const ConfigSources& sources,
                                               const SecretStores& stores) {
  RawConfig file;
  if (!sources.worker_path.empty()) RETURN_IF_ERROR(AddWorker(sources, file));
  ASSIGN_OR_RETURN(RawConfig raw, OperatorsConfig(sources, file.worker));
  RETURN_IF_ERROR(ResolveReferences(sources, stores, raw).status());
  Settings settings;
  settings.options = Options(std::move(raw.connector));
  ReadKafkaClient(settings);
  return std::move(settings.kafka);
}

absl::StatusOr<ResolvedConfig> ResolveConfig(const ConfigSources& sources,
                                             const SecretStores& stores, Properties* unresolved) {
  ASSIGN_OR_RETURN(RawConfig raw, ReadConnector(sources));
  if (!sources.worker_path.empty()) RETURN_IF_ERROR(AddWorker(sources, raw));
  Properties worker = raw.worker;
  Inherit(sources, raw);
  Settings settings;
  ASSIGN_OR_RETURN(settings.kafka.identity_limits, LimitPosted(sources, worker, raw.connector));
  RETURN_IF_ERROR(CheckKeysAndValues(raw.connector));
  RenameOldKeys(raw);

  AddMasked(raw.connector, /*known=*/false, settings.masked);
  AddMasked(raw.worker, /*known=*/true, settings.masked);
  ASSIGN_OR_RETURN(settings.credentials, ResolveReferences(sources, stores, raw, unresolved));
  settings.kafka.credentials = settings.credentials;
  return ResolvedConfig{std::move(raw), std::move(worker), std::move(settings)};
}

absl::StatusOr<Settings> ReadSettings(ResolvedConfig config, const ConfigSources& sources) {
  RawConfig& raw = config.raw;
  Settings settings = std::move(config.settings);
  settings.options = Options(std::move(raw.connector));
  settings.warnings = std::move(raw.warnings);
  RETURN_IF_ERROR(ReadIdentity(settings));
  RETURN_IF_ERROR(ReadCompatibility(settings.options, raw.worker));
  if (raw.offset_name) settings.debezium_offsets.connector_name = *raw.offset_name;
  RETURN_IF_ERROR(ReadDatabaseSettings(settings));
  ASSIGN_OR_RETURN(settings.database.login, ReadDatabaseLogin(settings));
  RETURN_IF_ERROR(ReadKafkaSettings(Options(raw.worker), settings));
  RETURN_IF_ERROR(FitToEventHubs(settings));
  RETURN_IF_ERROR(ReadOutboxSettings(settings));
  RETURN_IF_ERROR(ReadSignalSettings(settings));
  if (sources.posted) RETURN_IF_ERROR(CheckPostedSignalFile(settings, Options(config.worker_file)));
  return settings;
}

absl::Status CheckBrokersAreNamed(const RawConfig& raw, const Settings& settings) {
  if (settings.kafka.client.contains("bootstrap.servers")) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("no Kafka broker is named; pass --bootstrap-servers, or ",
                   raw.offset_name ? "set `debezium.sink.kafka.producer.bootstrap.servers`"
                                   : "--worker with a worker file that has `bootstrap.servers`"));
}

absl::StatusOr<Settings> LoadSettings(const ConfigSources& sources, const SecretStores& stores) {
  ASSIGN_OR_RETURN(const ResolvedConfig config, ResolveConfig(sources, stores));
  ASSIGN_OR_RETURN(Settings settings, ReadSettings(config, sources));
  if (!sources.offline) RETURN_IF_ERROR(CheckBrokersAreNamed(config.raw, settings));
  return settings;
}

}  // namespace walpost
