// A connector's validated settings. config/load.h makes them from users' files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "walpost/base/regex.h"
#include "walpost/config/options.h"

namespace walpost {

// See config/credentials.h. Each pointer to one of these may be null.
class Credentials;
struct DatabaseLogin;
struct IdentityLimits;

// An include list or an exclude list: whole-string, case-insensitive regular expressions.
struct NameFilter {
  std::vector<Regex> include;
  std::vector<Regex> exclude;

  bool Allows(absl::string_view name) const;
};

// Reads a comma-separated list of regular expressions, in which "\," is a literal comma.
absl::StatusOr<std::vector<Regex>> ReadPatterns(
    const Options& options, absl::string_view key,
    Regex::Case letter_case = Regex::Case::kInsensitive);

// Reads `prefix`.include.list and `prefix`.exclude.list. Setting both is an error.
absl::StatusOr<NameFilter> ReadNameFilter(const Options& options, absl::string_view prefix);

struct TableFilter {
  NameFilter schemas;
  NameFilter tables;
  std::vector<Regex> signal_tables;  // Captured whatever the lists say.

  bool IsSignalTable(absl::string_view schema, absl::string_view table) const;
  // False for PostgreSQL's own schemas, whatever the lists say.
  bool Captures(absl::string_view schema, absl::string_view table) const;
};

enum class PublicationMode { kUnset, kAllTables, kDisabled, kFiltered, kNoTables };

struct SkippedOperations {
  bool inserts = false;
  bool updates = false;
  bool deletes = false;
  bool truncates = true;
};

// One entry of replica.identity.autoset.values.
struct IdentityRule {
  Regex tables;
  char identity = 'd';  // As in pg_class.relreplident.
  std::string index;
};

// One ReselectColumnsPostProcessor.
struct Reselection {
  NameFilter columns;  // Against "schema.table:column".
  bool unchanged_values = true;
  bool null_values = true;
  bool by_record_key = false;  // Otherwise by the table's own key.
  bool must_find = false;      // A row that cannot be found makes a bad event.
};

struct DatabaseSettings {
  // libpq's keywords: host and port (lists, for several hosts), user, password, dbname, ssl*...
  Properties connection;
  std::vector<std::string> initial_statements;
  std::string name;
  std::string slot_name;
  bool slot_failover = false;
  // From this much WAL behind, the slot is read in bulk. Zero is never.
  int64_t bulk_backlog_bytes = 16 << 20;
  bool drop_slot_on_stop = false;
  std::string publication_name;
  PublicationMode publication_mode = PublicationMode::kUnset;
  std::optional<bool> publish_via_partition_root;
  std::vector<IdentityRule> identities;
  std::shared_ptr<DatabaseLogin> login;
};

enum class SnapshotMode { kInitial, kAlways, kInitialOnly, kNoData };

struct SnapshotSettings {
  SnapshotMode mode = SnapshotMode::kInitial;
  NameFilter tables;       // snapshot.include.collection.list, against "schema.table".
  Properties selects;      // snapshot.select.statement.overrides: "schema.table" to its query.
  int readers = 1;         // snapshot.max.threads.
  int64_t chunk_rows = 0;  // incremental.snapshot.chunk.size. Zero: as many as suit their width.
};

struct TopicCreationGroup {
  NameFilter topics;  // Case-sensitive; exclude wins. The default group has empty lists.
  int partitions = -1;
  int replication_factor = -1;
  Properties config;
};

struct KafkaSettings {
  // Java client settings that every client shares, as users wrote them: bootstrap.servers,
  // security.protocol, ssl.*, sasl.* and client.id. kafka/client_config.h maps them.
  Properties client;
  // librdkafka's names for the producer settings that users may tune, such as compression.type.
  Properties producer;
  int64_t max_request_bytes = 1 << 20;
  std::optional<absl::Duration> transaction_timeout;
  absl::Duration request_timeout = absl::Seconds(8);
  absl::Duration connection_setup_timeout = absl::Seconds(10);
  absl::Duration connection_max_idle;  // Zero: idle connections stay open.
  absl::Duration metadata_max_age = absl::Minutes(5);
  int position_replication_factor = -1;  // -1: three, where the cluster allows.
  std::vector<TopicCreationGroup>
      topic_creation;  // The first match applies. Empty: the broker decides.
  std::string position_topic;
  std::shared_ptr<const Credentials> credentials;
  std::string client_prefix = "producer.override.";  // Of the keys that `client` was read from.
  std::shared_ptr<const IdentityLimits> identity_limits;  // For a posted config.
};

struct DeadLetterSettings {
  bool tolerate_errors = false;  // Bad events go here without a person's consent.
  std::string topic;
  int replication_factor = -1;
};

// Where Debezium kept this connector's offset, if the worker's settings say.
struct DebeziumOffsetSettings {
  std::string topic;
  std::string file;
  std::string
      connector_name;  // The first part of the offset's key. Empty if unknown: any name matches.
};

// A converter's class, and its own keys.
struct ConverterSettings {
  std::string key;  // What named the class, for messages: "value.converter".
  std::string class_name;
  Options options;
};

// The columns are empty unless the config names them.
struct OutboxSettings {
  bool polling = false;  // Rows come from the tables; there is no slot and no publication.
  absl::Duration poll_interval;
  std::string time_column;
  std::string headers_column;
  std::string trace_column;
};

// Debezium's channels for signals and notifications. An empty topic or file turns its channel off.
struct SignalSettings {
  bool notifies() const { return logs_notifications || !notification_topic.empty(); }

  bool from_table = false;  // The tables are those of TableFilter.
  std::string topic;
  std::string group;    // Where Debezium kept its offset in `topic`.
  KafkaSettings kafka;  // For reading `topic`.
  std::string file;
  absl::Duration poll_interval;  // Of `file`.
  std::string notification_topic;
  bool logs_notifications = false;
};

struct Settings {
  std::string name;
  std::string topic_prefix;
  DatabaseSettings database;
  TableFilter capture;
  SkippedOperations skipped;
  std::vector<Reselection> reselections;
  SnapshotSettings snapshot;
  OutboxSettings outbox;
  SignalSettings signals;
  absl::Duration heartbeat_interval;  // Zero: none.
  std::string heartbeat_query;
  KafkaSettings kafka;
  bool exactly_once = false;
  DeadLetterSettings dead_letters;
  DebeziumOffsetSettings debezium_offsets;
  ConverterSettings key_converter;
  ConverterSettings value_converter;
  ConverterSettings header_converter;

  // All of the connector's keys, resolved and under their current names. The envelope and the
  // transforms read their own keys from here.
  Options options;
  // Reads again those of them, and of the worker's, that came from providers.
  std::shared_ptr<const Credentials> credentials;

  // The connector's keys and those taken from the worker, fit to print: a secret is masked, and a
  // value from a provider is shown as its reference.
  Properties masked;

  // What a person should know about this config. They hold no secret.
  std::vector<std::string> warnings;
};

}  // namespace walpost
