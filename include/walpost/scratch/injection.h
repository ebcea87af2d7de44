#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/config/options.h"

namespace walpost {

// One run of an operator's shell command, with no input and with its output on standard error. Its
// text may hold a password, so no error quotes it. One thread.
class Injection {
 public:
  static absl::StatusOr<std::unique_ptr<Injection>> Start(const std::string& command,
                                                          const Properties& variables,
                                                          const Clock& clock);
  Injection(pid_t pid, const Clock& clock) : pid_(pid), clock_(clock) {}
  Injection(const Injection&) = delete;
  Injection& operator=(const Injection&) = delete;
  // Ends the command's process group, if the command still runs. What a finished command has left
  // running, such as a server that it started, stays.
  ~Injection();

  // Nothing while it runs.
  std::optional<absl::Status> Poll();

 private:
  pid_t pid_;  // Zero once it is reaped.
  const Clock& clock_;
};

}  // namespace walpost
