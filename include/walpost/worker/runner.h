#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "walpost/base/stoppable_clock.h"
#include "walpost/monitor/active_topics.h"
#include "walpost/monitor/connector_metrics.h"
#include "walpost/monitor/lag_monitor.h"
#include "walpost/worker/connector_config.h"

namespace walpost {

// One connector on a thread of its own, which can be paused and started again. Any thread may call.
class Runner {
 public:
  // With no `name`, Prepare() takes the config's. With a `fault`, it always fails with that.
  Runner(std::string name, ConfigSources sources, const Clock& process, absl::Status fault = {});
  ~Runner() { Finish(/*for_good=*/false); }

  // Loads the config ahead of Start(), to find its faults. Only before the runner is shared.
  absl::Status Prepare();
  // Whether the prepared config's database lets it in.
  absl::Status Probe() { return connector_->Probe(); }
  // `ended` is called on the runner's thread each time the relay ends.
  void Start(TargetState target, std::function<void()> ended);

  // These return at once. health() shows when they have taken effect.
  void SetTargetState(TargetState target);
  void Restart();
  // Stops the relay and waits. Only a stop `for_good` honours slot.drop.on.stop. One caller at a
  // time.
  void Finish(bool for_good);
  // Once a second, from one thread.
  void Observe();

  const std::string& name() const { return name_; }
  const ConnectorConfig& config() const { return config_; }
  const LagMonitor& lag() const { return lag_; }
  ActiveTopics& topics() { return topics_; }
  TargetState target() const;
  // How the relay ended, unless it runs or is about to.
  std::optional<absl::Status> outcome() const;
  Health health() const;
  ConnectorReading Read() const;

 private:
  void Loop();
  absl::Status PrepareWhenStoresAnswer();
  absl::Status RunOnce(TargetState target);
  void Interrupt(bool for_good);

  std::string name_;
  ConnectorConfig config_;
  StoppableClock clock_;
  const std::shared_ptr<ConnectorStatus> status_ = std::make_shared<ConnectorStatus>();
  LagMonitor lag_;
  ActiveTopics topics_{status_->event_metrics};
  std::unique_ptr<Connector> connector_;  // The thread's, once that runs.

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::function<void()> ended_;
  TargetState target_ = TargetState::kRunning;
  bool due_ = true;  // The thread has an order to take up.
  bool finishing_ = false;
  std::optional<absl::Status> outcome_;
  int silent_seconds_ = 0;
  std::thread thread_;
};

}  // namespace walpost
