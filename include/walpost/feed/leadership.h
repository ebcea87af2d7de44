#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/catalog/config_stamp.h"
#include "walpost/engine/connector_status.h"
#include "walpost/ports/database.h"
#include "walpost/ports/journal_store.h"

namespace walpost {

// The config that a relay runs with.
struct LoadedConfig {
  ConfigStamp stamp;
  std::function<bool()> has_changed;  // Whether its file was written since. May be unset.

  // For a standby whose turn has come. It logs why.
  bool MustReloadToTakeOver() const;
};

// Decides which of a connector's relays delivers. The slot is the lock, and whoever cannot have it
// is a standby. A standby with an older config lets one with a newer config go first. One thread.
class Leadership {
 public:
  Leadership(const Settings& settings, const Clock& clock, Database& database,
             ConnectorStatus& status, LoadedConfig config)
      : settings_(settings),
        clock_(clock),
        database_(database),
        status_(status),
        config_(std::move(config)) {}

  const ConfigStamp& config() const { return config_.stamp; }

  // Waits for the slot and opens its stream. False if the slot is missing or invalid, and so has no
  // holder. A stop if the config's file has changed while it waited; see must_reload().
  absl::StatusOr<bool> TakeSlot(JournalStore& journal);
  // An error if this config is older than the one that ran last.
  absl::Status CheckNotOutdated(const ConfigStamp& last) const;
  // Whether a relay with a newer config is waiting for the slot that this one took as a standby.
  // That happens when the active relay is restarted to change its config.
  absl::StatusOr<bool> MustYield();

  bool must_reload() const { return must_reload_; }

 private:
  absl::StatusOr<bool> NewerIsWaiting();

  const Settings& settings_;
  const Clock& clock_;
  Database& database_;
  ConnectorStatus& status_;
  LoadedConfig config_;
  bool was_standby_ = false;
  bool must_reload_ = false;
  absl::Time next_check_ = absl::InfinitePast();
};

}  // namespace walpost
