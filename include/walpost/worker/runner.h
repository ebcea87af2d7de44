#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "walpost/ops/connector.h"
#include "walpost/postgres/slot_watcher.h"
#include "walpost/worker/health.h"

namespace walpost {

// What others need to know of a config that has loaded.
struct Profile {
  std::string topic_prefix;
  std::string position_topic;
  std::optional<DatabaseSettings> slot;  // Nothing for a connector that polls.
  Properties masked;
  Properties references;  // From a provider's value to what replies show in its place.
};

// One connector on a thread of its own, which can be paused and started again. Any thread may call.
class Runner : private Clock {
 public:
  struct Sample {
    int64_t time_us = 0;
    int64_t events = 0;  // Published so far.
    std::optional<int64_t> lag_bytes;
  };

  // With no `name`, Prepare() takes the config's. With a `fault`, it always fails with that.
  Runner(std::string name, ConfigSources sources, const Clock& process, absl::Status fault = {});
  ~Runner() override { Finish(/*for_good=*/false); }

  // Loads the config ahead of Start(), to find its faults. Only before the runner is shared.
  absl::Status Prepare();
  // Whether the prepared config's database lets it in.
  absl::Status Probe();
  // `ended` is called on the runner's thread each time the relay ends.
  void Start(Target target, std::function<void()> ended);

  // These return at once. health() shows when they have taken effect.
  void SetTargetState(Target target);
  void Restart();
  // Stops the relay and waits. Only a stop `for_good` honours slot.drop.on.stop. One caller at a
  // time.
  void Finish(bool for_good);
  // Once a second, from one thread.
  void Observe();

  // The config loaded afresh, for a job beside the relay.
  absl::StatusOr<std::unique_ptr<Connector>> LoadCopy(const Clock& clock) const;
  // The message without any value that came from a provider.
  std::string Redact(absl::string_view message) const;

  const std::string& name() const { return name_; }
  const ConfigSources& sources() const { return sources_; }
  const ConnectorStatus& connector_status() const { return *connector_status_; }
  Target target() const;
  // How the relay ended, unless it runs or is about to.
  std::optional<absl::Status> outcome() const;
  Health health() const;
  // A relay that cannot deliver reads nothing, and so cannot know how old its oldest event is.
  // Then, if the slot is behind, this takes the time when the trouble began.
  EventMetrics::Pending pending() const;
  std::shared_ptr<const Profile> profile() const;
  // Nothing if the connector has no slot, or its first reading is yet to be asked for.
  std::optional<absl::StatusOr<ServerSlots>> ReadSlot() const;
  std::vector<Sample> History(int64_t after_us) const;

  // The topics that it has published to since the last reset.
  std::vector<std::string> Topics() const;
  void ResetTopics();

 private:
  void Loop();
  absl::Status RunOnce(Target target);
  void Interrupt(bool for_good);
  void Watch();
  std::map<std::string, int64_t> CountByTopic() const;

  absl::Time Now() const override { return process_.Now(); }
  int64_t WallTimeUs() const override { return process_.WallTimeUs(); }
  void Sleep(absl::Duration duration) const override { process_.Sleep(duration); }
  bool stop_requested() const override;
  bool stop_is_for_good() const override { return for_good_ || !interrupted_; }

  std::string name_;
  const ConfigSources sources_;
  const Clock& process_;
  const absl::Status fault_;
  const std::shared_ptr<ConnectorStatus> connector_status_ = std::make_shared<ConnectorStatus>();
  std::unique_ptr<Connector> connector_;  // The thread's, once that runs.
  std::atomic<bool> interrupted_ = false;
  std::atomic<bool> for_good_ = false;
  mutable std::atomic<bool> moved_ = false;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::function<void()> ended_;
  Target target_ = Target::kRunning;
  bool due_ = true;  // The thread has an order to take up.
  bool finishing_ = false;
  std::optional<absl::Status> outcome_;
  int silent_seconds_ = 0;
  int64_t blocked_since_us_ = 0;
  std::shared_ptr<const Profile> profile_ = std::make_shared<Profile>();
  std::shared_ptr<const Profile> watched_;
  std::unique_ptr<SlotWatcher> watcher_;
  std::deque<Sample> history_;
  std::map<std::string, int64_t> events_at_reset_;
  std::thread thread_;
};

}  // namespace walpost
