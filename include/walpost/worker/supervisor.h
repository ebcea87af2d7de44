#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "walpost/http/errors.h"
#include "walpost/worker/connector_store.h"
#include "walpost/worker/runner.h"

namespace walpost {

// What a reload has done, by the connectors' names.
struct ReloadReport {
  struct Refusal {
    std::string file;
    std::string why;
  };

  std::vector<std::string> added;
  std::vector<std::string> changed;
  std::vector<std::string> removed;
  std::vector<std::string> unchanged;
  std::vector<Refusal> refused;
};

// The connectors of one process. Any thread may call. Changes happen one at a time, and never keep
// a reader or a relay waiting.
//
// An error that is the caller's to fix is typed with http/errors.h.
class Supervisor {
 public:
  // Makes a connector's next config from its present one, which is null if there is none.
  using Edit = absl::FunctionRef<absl::StatusOr<Properties>(const Properties* stored)>;

  // `common` is what the command line gives to every connector. With no `store`, connectors come
  // from files only. With `retries`, a connector that fails is tried again.
  Supervisor(ConfigSources common, std::unique_ptr<ConnectorStore> store, bool retries,
             const Clock& clock)
      : common_(std::move(common)), store_(std::move(store)), retries_(retries), clock_(clock) {}
  ~Supervisor();

  // Takes in the files and folders, whose faults are errors, and the saved connectors, whose faults
  // show as their state. Nothing runs yet.
  absl::Status Load(std::vector<std::string> arguments);
  // Runs them, and reloads on SIGHUP, until a stop is requested or, with no store, none has
  // anything left to wait for. Without a store, it returns how each has ended.
  std::vector<absl::Status> Run();

  // Reads the files again. Only connectors whose config has changed, and is sound, are interrupted.
  ReloadReport Reload();
  absl::Status Restart(const std::string& name);

  // Creates or replaces a connector, and says whether it is new. Only a new one takes `target`.
  absl::StatusOr<bool> Put(const std::string& name, Edit edit, TargetState target);
  absl::Status Delete(const std::string& name);
  absl::Status SetTargetState(const std::string& name, TargetState target);
  // Runs `job` while nothing can start the connector, which must be stopped.
  absl::Status WhileStopped(const std::string& name,
                            absl::FunctionRef<absl::Status(Connector&)> job);
  // What Put() would find wrong with a config, and whether its own brokers let it in.
  std::vector<std::string> Validate(const std::string& name, const Properties& config) const;

  absl::StatusOr<std::shared_ptr<Runner>> Find(const std::string& name) const;
  std::vector<std::shared_ptr<Runner>> All() const;
  const ConfigSources& common() const { return common_; }
  const Clock& clock() const { return clock_; }

 private:
  class Reloader;

  absl::StatusOr<std::shared_ptr<Runner>> PrepareFile(const std::string& path) const;
  // An error if a file's connector cannot run beside those that are not `leaving`.
  absl::Status FindRoomFor(const Runner& newcomer,
                           const std::vector<std::shared_ptr<Runner>>& leaving) const;
  bool IsDone(const Runner& runner, const absl::Status& outcome) const;
  absl::StatusOr<std::shared_ptr<Runner>> Try(const std::string& name, Properties config,
                                              std::string path) const;
  absl::Status FindConflict(const std::string& name, const ConnectorConfig::Summary& own,
                            const std::vector<std::shared_ptr<Runner>>& leaving = {}) const;
  absl::Status RequireSaved(const Runner* runner) const;
  void Launch(Runner& runner, TargetState target);
  std::shared_ptr<Runner> Replace(const std::string& name, std::shared_ptr<Runner> runner);

  const ConfigSources common_;
  const std::unique_ptr<ConnectorStore> store_;
  const bool retries_;
  const Clock& clock_;
  std::vector<std::string> arguments_;
  std::map<std::string, TargetState> first_targets_;
  std::mutex changing_;
  // Held from the start until Run(), so that no change comes before the first connectors.
  std::unique_lock<std::mutex> loading_{changing_};
  mutable std::mutex mutex_;
  std::condition_variable ended_;
  std::map<std::string, std::shared_ptr<Runner>> runners_;
};

}  // namespace walpost
