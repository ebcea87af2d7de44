#pragma once

#include "absl/status/status.h"
#include "walpost/config/connector_file.h"
#include "walpost/config/settings.h"

namespace walpost {

// Gives the connector the worker's `producer.*` keys as `producer.override.*`, where it has none of
// its own, and leaves the worker only the keys that matter to a connector.
void InheritFromWorker(RawConfig& raw);

// Fills in `kafka`, `exactly_once`, `dead_letters`, the converters and where Debezium's offset is.
// The topic prefix and the slot's name must be set. The brokers may be missing.
absl::Status ReadKafkaSettings(const Options& worker, Settings& settings);

// Fills in only `kafka.client`.
void ReadKafkaClient(Settings& settings);

// The keys of KafkaSettings::client, from those of one Java client.
Properties ReadClientKeys(const Options& options, std::vector<std::string>& warnings);

absl::StatusOr<std::string> ReadTopicName(const Options& options, absl::string_view key,
                                          const std::string& fallback);

// Whether `text` has only the characters that Kafka allows in the name of a topic.
bool IsTopicText(absl::string_view text);

}  // namespace walpost
