#include "walpost/config/signal_settings.h"

#include <filesystem>
#include <memory>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"
#include "walpost/config/credentials.h"
#include "walpost/config/kafka_settings.h"

namespace walpost {
namespace {

constexpr char kSignalChannelsKey[] = "signal.enabled.channels";
constexpr char kSignalTableKey[] = "signal.data.collection";

// JMX is often listed beside the channel that is in use, so it is no reason to refuse a config.
absl::StatusOr<std::set<std::string>> ReadChannels(Settings& settings, absl::string_view key,
                                                   const std::set<std::string>& known) {
  std::set<std::string> channels;
  for (const std::string& written : settings.options.List(key)) {
    const std::string name = absl::AsciiStrToLower(written);
    if (name == "jmx") {
      settings.warnings.push_back(absl::StrCat("`", key, "`: walpost has no jmx channel"));
    } else if (!known.contains(name)) {
      return settings.options.Invalid(key,
                                      absl::StrCat(written, " is not supported; the channels are ",
                                                   absl::StrJoin(known, ", ")));
    }
    channels.insert(name);
  }
  return channels;
}

absl::Status ReadSignalTables(Settings& settings) {
  for (const std::string& written : settings.options.List(kSignalTableKey)) {
    std::string name = absl::StrReplaceAll(written, {{"\"", ""}});
    // Debezium's manual for other databases puts the database's name first.
    const std::string database = settings.database.name + ".";
    if (absl::c_count(name, '.') > 1 && absl::StartsWith(name, database))
      name.erase(0, database.size());
    std::string literal;
    for (const char letter : name) {
      if (absl::ascii_ispunct(letter)) literal += '\\';
      literal += letter;
    }
    const absl::StatusOr<Regex> pattern = Regex::Compile(literal, Regex::Case::kInsensitive);
    if (!absl::StrContains(name, '.') || !pattern.ok())
      return settings.options.Invalid(kSignalTableKey, "must be written as SCHEMA.TABLE");
    settings.capture.signal_tables.push_back(*pattern);
    settings.snapshot.tables.exclude.push_back(*pattern);
  }
  return absl::OkStatus();
}

std::set<std::string> BrokersOf(const Properties& client) {
  return absl::StrSplit(Options(client).String("bootstrap.servers", ""), ',', absl::SkipEmpty());
}

// The connector's login serves a consumer that has none, but never goes to other brokers.
KafkaSettings ReadSignalClient(Settings& settings) {
  const Options signal = settings.options.Scope("signal.");
  const Properties& connectors = settings.kafka.client;
  Properties client = ReadClientKeys(signal.Scope("consumer."), settings.warnings);
  const Options brokers({{"bootstrap.servers", signal.String("kafka.bootstrap.servers", "")}});
  client.merge(ReadClientKeys(brokers, settings.warnings));
  if (const auto same = connectors.find("bootstrap.servers"); same != connectors.end())
    client.insert(*same);
  KafkaSettings kafka = settings.kafka;
  if (!client.contains("security.protocol") && BrokersOf(client) == BrokersOf(connectors))
    return kafka;
  kafka.client = std::move(client);
  kafka.client_prefix = "signal.consumer.";
  // The operator has chosen neither these brokers nor this login.
  if (kafka.identity_limits != nullptr) {
    kafka.identity_limits = std::make_shared<IdentityLimits>(
        IdentityLimits{.allowance = kafka.identity_limits->allowance});
  }
  return kafka;
}

absl::Status ReadSignalChannels(Settings& settings) {
  SignalSettings& signals = settings.signals;
  const Options options = settings.options.Scope("signal.");
  ASSIGN_OR_RETURN(const std::set<std::string> channels,
                   ReadChannels(settings, kSignalChannelsKey, {"source", "kafka", "file"}));
  RETURN_IF_ERROR(ReadSignalTables(settings));
  signals.from_table =
      !settings.capture.signal_tables.empty() && (channels.empty() || channels.contains("source"));
  ASSIGN_OR_RETURN(const int64_t interval_ms,
                   options.Integer("poll.interval.ms", 5000, 1, 3'600'000));
  signals.poll_interval = absl::Milliseconds(interval_ms);
  const std::string topic = options.String("kafka.topic", "");
  if (channels.contains("kafka")) {
    ASSIGN_OR_RETURN(signals.topic,
                     ReadTopicName(options, "kafka.topic", settings.topic_prefix + "-signal"));
  } else if (!topic.empty()) {
    settings.warnings.emplace_back(
        "`signal.kafka.topic` is not read, because `signal.enabled.channels` does not list kafka");
  }
  signals.group =
      options.String("consumer.group.id", options.String("kafka.groupId", "kafka-signal"));
  signals.kafka = ReadSignalClient(settings);
  const std::string file = options.String("file", "");
  if (channels.contains("file")) signals.file = file.empty() ? "file-signals.txt" : file;
  return absl::OkStatus();
}

absl::Status ReadNotificationChannels(Settings& settings) {
  constexpr char kTopicKey[] = "notification.sink.topic.name";
  ASSIGN_OR_RETURN(const std::set<std::string> channels,
                   ReadChannels(settings, "notification.enabled.channels", {"sink", "log"}));
  settings.signals.logs_notifications = channels.contains("log");
  ASSIGN_OR_RETURN(const std::string topic, ReadTopicName(settings.options, kTopicKey, ""));
  if (!channels.contains("sink")) return absl::OkStatus();
  if (topic.empty()) return settings.options.Invalid(kTopicKey, "is required by the sink channel");
  settings.signals.notification_topic = topic;
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadSignalSettings(Settings& settings) {
  RETURN_IF_ERROR(ReadSignalChannels(settings));
  RETURN_IF_ERROR(ReadNotificationChannels(settings));
  // walpost writes no watermarks to the signal table, so it is read-only either way.
  RETURN_IF_ERROR(settings.options.Boolean("read.only", false).status());
  const SignalSettings& signals = settings.signals;
  if (signals.from_table && settings.skipped.inserts) {
    return settings.options.Invalid(kSignalTableKey,
                                    "signals are inserts; remove c from `skipped.operations`");
  }
  if (settings.outbox.polling && (!settings.capture.signal_tables.empty() ||
                                  !signals.topic.empty() || !signals.file.empty())) {
    return settings.options.Invalid(
        "walpost.source", "polling takes no signals; remove the `signal.*` keys, or use the slot");
  }
  return absl::OkStatus();
}

absl::Status CheckPostedSignalFile(const Settings& settings, const Options& worker) {
  if (settings.signals.file.empty()) return absl::OkStatus();
  const std::filesystem::path directory = worker.String("walpost.signal.directory", "");
  const std::filesystem::path file = settings.signals.file;
  if (directory.is_absolute() && file == directory / file.filename() && file.filename() != "..")
    return absl::OkStatus();
  return settings.options.Invalid(
      "signal.file",
      "over the REST API, this must be a file directly in the directory that the worker file "
      "names as `walpost.signal.directory`");
}

}  // namespace walpost
