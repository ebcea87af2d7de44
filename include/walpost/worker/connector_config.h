#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "walpost/ops/connector.h"

namespace walpost {

// Where a supervised connector's config comes from, and what is known of it. A file is read again
// at each load. Any thread may call.
class ConnectorConfig {
 public:
  // As of the last load that succeeded.
  struct Summary {
    std::string topic_prefix;
    std::string position_topic;
    std::optional<DatabaseSettings> slot;  // Nothing for a connector that polls.
    Properties masked;
  };

  // With a `fault`, every load fails with that.
  ConnectorConfig(ConfigSources sources, absl::Status fault)
      : sources_(std::move(sources)), fault_(std::move(fault)) {}

  // For the relay. It renews the summary.
  absl::StatusOr<std::unique_ptr<Connector>> Load(const Clock& clock);
  // For a job beside the relay.
  absl::StatusOr<std::unique_ptr<Connector>> LoadCopy(const Clock& clock) const;

  const ConfigSources& sources() const { return sources_; }
  std::shared_ptr<const Summary> summary() const;
  // The arguments that name this connector to another walpost command.
  std::string CommandLine() const;
  // The message without any value that came from a provider.
  std::string Redact(absl::string_view message) const;

 private:
  const ConfigSources sources_;
  const absl::Status fault_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Summary> summary_ = std::make_shared<Summary>();
  Properties references_;  // From a provider's value to what replies show in its place.
};

}  // namespace walpost
