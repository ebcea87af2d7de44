#include "walpost/config/kafka_settings.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr int64_t kJavaIntMax = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxReplicas = std::numeric_limits<int16_t>::max();

bool IsSecurityKey(absl::string_view key) {
  return key == "security.protocol" || absl::StartsWith(key, "ssl.") ||
         absl::StartsWith(key, "sasl.");
}

bool MattersToAConnector(absl::string_view key) {
  for (const char* prefix :
       {"key.converter", "value.converter", "header.converter", "config.providers"}) {
    if (absl::StartsWith(key, prefix)) return true;
  }
  return key == "offset.storage.topic" || key == "offset.storage.file.filename" ||
         key == "exactly.once.source.support" || key == "topic.creation.enable";
}

// Values outside librdkafka's range are brought into it, since Java takes any.
absl::Status ReadTimeout(const Options& producer, absl::string_view key, absl::Duration longest,
                         absl::Duration& timeout) {
  ASSIGN_OR_RETURN(const int64_t ms,
                   producer.Integer(key, -1, -1, std::numeric_limits<int64_t>::max()));
  if (ms >= 0) timeout = std::clamp(absl::Milliseconds(ms), absl::Seconds(1), longest);
  return absl::OkStatus();
}

absl::Status ReadTimeouts(const Options& producer, KafkaSettings& kafka) {
  const absl::Duration day = absl::Hours(24);
  RETURN_IF_ERROR(
      ReadTimeout(producer, "request.timeout.ms", absl::Minutes(5), kafka.request_timeout));
  RETURN_IF_ERROR(ReadTimeout(producer, "socket.connection.setup.timeout.ms", day,
                              kafka.connection_setup_timeout));
  RETURN_IF_ERROR(ReadTimeout(producer, "connections.max.idle.ms", day, kafka.connection_max_idle));
  return ReadTimeout(producer, "metadata.max.age.ms", absl::Hours(1), kafka.metadata_max_age);
}

absl::Status ReadProducer(const Options& producer, KafkaSettings& kafka) {
  RETURN_IF_ERROR(
      producer.Word("security.protocol", "", {"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"})
          .status());
  ASSIGN_OR_RETURN(
      const std::string compression,
      producer.Word("compression.type", "", {"none", "gzip", "snappy", "lz4", "zstd"}));
  if (!compression.empty()) kafka.producer["compression.type"] = compression;
  ASSIGN_OR_RETURN(const int64_t linger_ms, producer.Integer("linger.ms", -1, 0, 900'000));
  if (linger_ms >= 0) kafka.producer["linger.ms"] = absl::StrCat(linger_ms);
  ASSIGN_OR_RETURN(const int64_t batch_bytes, producer.Integer("batch.size", -1, 0, kJavaIntMax));
  if (batch_bytes >= 0) {
    kafka.producer["batch.size"] = absl::StrCat(std::max<int64_t>(batch_bytes, 1));
  }
  ASSIGN_OR_RETURN(
      const int64_t request_bytes,
      producer.Integer("max.request.size", kafka.max_request_bytes, 1000, kJavaIntMax));
  constexpr int64_t kLibrdkafkaMaxRequestBytes = 1'000'000'000;
  kafka.max_request_bytes = std::min(request_bytes, kLibrdkafkaMaxRequestBytes);
  ASSIGN_OR_RETURN(const int64_t timeout_ms,
                   producer.Integer("transaction.timeout.ms", 0, 1000, kJavaIntMax));
  if (timeout_ms > 0) kafka.transaction_timeout = absl::Milliseconds(timeout_ms);
  return ReadTimeouts(producer, kafka);
}

// -1 leaves the number to the broker.
absl::StatusOr<int> ReadTopicCount(const Options& options, absl::string_view key, int fallback,
                                   int64_t max) {
  ASSIGN_OR_RETURN(const int64_t count, options.Integer(key, fallback, -1, max));
  if (count == 0) return options.Invalid(key, "must be positive, or -1 for the broker's default");
  return static_cast<int>(count);
}

absl::StatusOr<TopicCreationGroup> ReadTopicGroup(const Options& options,
                                                  const TopicCreationGroup& defaults) {
  TopicCreationGroup group;
  ASSIGN_OR_RETURN(group.partitions,
                   ReadTopicCount(options, "partitions", defaults.partitions, kJavaIntMax));
  ASSIGN_OR_RETURN(
      group.replication_factor,
      ReadTopicCount(options, "replication.factor", defaults.replication_factor, kMaxReplicas));
  ASSIGN_OR_RETURN(group.topics.include, ReadPatterns(options, "include", Regex::Case::kSensitive));
  ASSIGN_OR_RETURN(group.topics.exclude, ReadPatterns(options, "exclude", Regex::Case::kSensitive));
  group.config = options.All();
  for (const char* key : {"partitions", "replication.factor", "include", "exclude"}) {
    group.config.erase(key);
  }
  return group;
}

absl::Status ReadTopicCreation(const Options& worker, Settings& settings) {
  const Options options = settings.options.Scope("topic.creation.");
  const std::vector<std::string> names = options.List("groups");
  if (names.empty() && options.Scope("default.").All().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(TopicCreationGroup defaults, ReadTopicGroup(options.Scope("default."), {}));
  defaults.topics = {};
  std::vector<TopicCreationGroup> groups;
  for (const std::string& name : names) {
    if (name == "default") continue;
    ASSIGN_OR_RETURN(TopicCreationGroup group, ReadTopicGroup(options.Scope(name + "."), defaults));
    // In Connect, a group that includes nothing matches nothing.
    if (!group.topics.include.empty()) groups.push_back(std::move(group));
  }
  groups.push_back(std::move(defaults));
  ASSIGN_OR_RETURN(const bool enabled, worker.Boolean("topic.creation.enable", true));
  if (enabled) {
    settings.kafka.topic_creation = std::move(groups);
  } else {
    settings.warnings.emplace_back(
        "`topic.creation.*` is ignored, because the worker's `topic.creation.enable` is false");
  }
  return absl::OkStatus();
}

absl::Status ReadGuarantees(const Options& worker, Settings& settings) {
  const Options& options = settings.options;
  ASSIGN_OR_RETURN(const std::string support,
                   options.Word("exactly.once.support", "requested", {"requested", "required"}));
  ASSIGN_OR_RETURN(
      const std::string worker_support,
      worker.Word("exactly.once.source.support", "disabled", {"disabled", "preparing", "enabled"}));
  settings.exactly_once = support == "required" || worker_support == "enabled";
  if (!settings.exactly_once && options.Find("exactly.once.support")) {
    settings.warnings.emplace_back(
        "`exactly.once.support`: delivery is at-least-once, because no worker file enables "
        "`exactly.once.source.support`; write required for exactly-once");
  }
  ASSIGN_OR_RETURN(const std::string tolerance,
                   options.Word("errors.tolerance", "none", {"none", "all"}));
  ASSIGN_OR_RETURN(const std::string handling,
                   options.Word("event.processing.failure.handling.mode", "fail",
                                {"fail", "warn", "skip", "ignore"}));
  settings.dead_letters.tolerate_errors = tolerance == "all" || handling != "fail";
  return absl::OkStatus();
}

absl::Status ReadOwnTopics(Settings& settings) {
  const Options& options = settings.options;
  const std::string suffix = absl::StrCat(settings.topic_prefix, ".", settings.database.slot_name);
  ASSIGN_OR_RETURN(settings.kafka.position_topic, ReadTopicName(options, "walpost.position.topic",
                                                                "__walpost-position." + suffix));
  ASSIGN_OR_RETURN(
      settings.kafka.position_replication_factor,
      ReadTopicCount(options, "walpost.position.replication.factor", -1, kMaxReplicas));
  const Options queue = options.Scope("errors.deadletterqueue.topic.");
  DeadLetterSettings& dead_letters = settings.dead_letters;
  ASSIGN_OR_RETURN(dead_letters.topic,
                   ReadTopicName(queue, "name", "__walpost-dead-letters." + suffix));
  ASSIGN_OR_RETURN(dead_letters.replication_factor,
                   ReadTopicCount(queue, "replication.factor", -1, kMaxReplicas));
  if (dead_letters.topic == settings.kafka.position_topic) {
    return queue.Invalid("name", "must differ from `walpost.position.topic`");
  }
  return absl::OkStatus();
}

// Whoever names the class also gives its settings: the other's are not inherited.
ConverterSettings ChooseConverter(const std::string& key, const Options& worker,
                                  Settings& settings) {
  for (const Options& source : {settings.options, worker}) {
    const std::string class_name = source.String(key, "");
    if (!class_name.empty()) return {key, class_name, source.Scope(key + ".")};
  }
  if (key == "header.converter") {
    return {key, "org.apache.kafka.connect.storage.SimpleHeaderConverter", worker.Scope(key + ".")};
  }
  settings.warnings.push_back(
      absl::StrCat("no `", key,
                   "` is named, so it is JsonConverter with schemas, as on a stock worker; if "
                   "your worker has another, pass its file with --worker"));
  return {key, "org.apache.kafka.connect.json.JsonConverter", worker.Scope(key + ".")};
}

}  // namespace

absl::StatusOr<std::string> ReadTopicName(const Options& options, absl::string_view key,
                                          const std::string& fallback) {
  constexpr size_t kMaxTopicBytes = 249;
  std::string name = options.String(key, "");
  if (name.empty()) name = fallback;
  if (name.size() > kMaxTopicBytes || !IsTopicText(name)) {
    return options.Invalid(
        key, "must be set to at most 249 letters, digits, dots, hyphens and underscores");
  }
  return name;
}

Properties ReadClientKeys(const Options& options, std::vector<std::string>& warnings) {
  Properties client;
  std::vector<std::string> brokers = options.List("bootstrap.servers");
  // Java allows a listener's name before each address, and ignores it.
  for (std::string& broker : brokers) {
    if (const size_t at = broker.find("://"); at != std::string::npos) broker.erase(0, at + 3);
  }
  if (!brokers.empty()) client["bootstrap.servers"] = absl::StrJoin(brokers, ",");
  for (const char* key : {"client.id", "security.protocol"}) {
    if (const std::string value = options.String(key, ""); !value.empty()) client[key] = value;
  }
  const std::string protocol = absl::AsciiStrToLower(options.String("security.protocol", ""));
  for (const std::string layer : {"ssl", "sasl"}) {
    const Properties keys = options.Scope(layer + ".").All();
    for (const auto& [key, value] : keys) client[absl::StrCat(layer, ".", key)] = value;
    if (!keys.empty() && !absl::StrContains(protocol, layer)) {
      warnings.push_back(
          absl::StrCat("the `", layer,
                       ".*` settings for Kafka are not used, because `security.protocol` does "
                       "not ask for ",
                       absl::AsciiStrToUpper(layer)));
    }
  }
  return client;
}

void ReadKafkaClient(Settings& settings) {
  settings.kafka.client =
      ReadClientKeys(settings.options.Scope("producer.override."), settings.warnings);
}

void InheritFromWorker(RawConfig& raw) {
  constexpr char kOverride[] = "producer.override.";
  const Options worker(raw.worker);
  for (const auto& [key, value] : worker.Scope("producer.").All()) {
    raw.connector.emplace(kOverride + key, value);
  }
  // The worker's own login serves a producer that has none, but never goes to other brokers.
  const std::string brokers = worker.String("bootstrap.servers", "");
  const Options producer = Options(raw.connector).Scope(kOverride);
  if (!producer.Find("security.protocol") &&
      producer.String("bootstrap.servers", brokers) == brokers &&
      worker.Find("security.protocol")) {
    for (const auto& [key, value] : raw.worker) {
      if (IsSecurityKey(key)) raw.connector.emplace(kOverride + key, value);
    }
  }
  if (!brokers.empty()) raw.connector.emplace("producer.override.bootstrap.servers", brokers);
  const Options connector(raw.connector);
  std::erase_if(raw.worker, [&](const auto& entry) {
    const std::string converter = entry.first.substr(0, entry.first.find('.')) + ".converter";
    return !MattersToAConnector(entry.first) || !connector.String(converter, "").empty();
  });
}

absl::Status ReadKafkaSettings(const Options& worker, Settings& settings) {
  const Options producer = settings.options.Scope("producer.override.");
  RETURN_IF_ERROR(ReadProducer(producer, settings.kafka));
  ReadKafkaClient(settings);
  RETURN_IF_ERROR(ReadTopicCreation(worker, settings));
  RETURN_IF_ERROR(ReadGuarantees(worker, settings));
  RETURN_IF_ERROR(ReadOwnTopics(settings));
  settings.key_converter = ChooseConverter("key.converter", worker, settings);
  settings.value_converter = ChooseConverter("value.converter", worker, settings);
  settings.header_converter = ChooseConverter("header.converter", worker, settings);
  settings.debezium_offsets.topic =
      settings.options.String("offsets.storage.topic", worker.String("offset.storage.topic", ""));
  settings.debezium_offsets.file = worker.String("offset.storage.file.filename", "");
  return absl::OkStatus();
}

bool IsTopicText(absl::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  });
}

}  // namespace walpost
