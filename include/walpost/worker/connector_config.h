#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "walpost/catalog/config_stamp.h"
#include "walpost/ops/connector.h"
#include "walpost/worker/config_files.h"

namespace walpost {

// The config that a supervised connector runs with. It keeps the text of the files that it has
// accepted, so that a bad edit leaves it as it was. Providers are read again at each load. Any
// thread may call.
class ConnectorConfig {
 public:
  // As of the last load that succeeded.
  struct Summary {
    static Summary Of(const Connector& connector);

    bool SharesSlotWith(const Summary& other) const;
    // The keys that two connectors may not have in common but do, or null.
    const char* FindShared(const Summary& other) const;
    void WarnIfSlotIsLeft(const Summary& next) const;

    std::string topic_prefix;
    std::string position_topic;
    std::optional<DatabaseSettings> slot;  // Nothing for a connector that polls.
    Properties masked;
    ConfigStamp stamp;
    std::shared_ptr<const Settings> polled;  // Null unless it polls.
    bool snapshot_only = false;              // It then has no use for `slot`.
  };

  // How the files on disk stand to the config that runs.
  struct Drift {
    // Empty unless they differ.
    std::string Describe() const;

    bool differs = false;
    std::string refusal;  // Why they were not taken, if they were tried as they are now.
  };

  using Judge = absl::FunctionRef<absl::Status(Connector& candidate)>;

  // With a `fault`, every load fails with that.
  ConnectorConfig(ConfigSources sources, const Clock& process, absl::Status fault)
      : sources_(std::move(sources)), process_(process), fault_(std::move(fault)) {}

  // For the relay. The first call reads the files, and each renews the summary.
  absl::StatusOr<std::unique_ptr<Connector>> Load(const Clock& clock);
  // For a job beside the relay.
  absl::StatusOr<std::unique_ptr<Connector>> LoadCopy(const Clock& clock) const;
  // The name that the files give, without asking any provider.
  absl::StatusOr<std::string> ReadName() const;

  // Reads the files again, and returns whether they have changed. Changed ones count from now on,
  // if they load and `judge` passes them. Otherwise it returns, logs and remembers why not.
  absl::StatusOr<bool> Renew(const Clock& clock, Judge judge);
  // For a fault in the files that was found by other means.
  void Refuse(const absl::Status& why);
  Drift drift() const;

  const ConfigSources& sources() const { return sources_; }
  std::shared_ptr<const Summary> summary() const;
  // The message without any value that came from a provider.
  std::string Redact(absl::string_view message) const;

 private:
  using Files = std::shared_ptr<const ConfigFiles>;

  struct Refusal {
    std::optional<ConfigFiles> files;  // None if they could not be read.
    std::string why;
  };

  Files files() const;
  absl::StatusOr<ConfigFiles> ReadFiles() const;
  absl::StatusOr<std::unique_ptr<Connector>> LoadFrom(const ConfigFiles& files,
                                                      const Clock& clock) const;
  void Remember(const absl::StatusOr<ConfigFiles>& files, const absl::Status& why);

  const ConfigSources sources_;
  const Clock& process_;
  const absl::Status fault_;
  std::mutex renewing_;

  mutable std::mutex mutex_;
  Files files_;
  Refusal refusal_;
  std::shared_ptr<const Summary> summary_ = std::make_shared<Summary>();
  mutable Properties references_;  // From a provider's value to what replies show in its place.
};

}  // namespace walpost
