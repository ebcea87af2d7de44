#include "walpost/scratch/injection.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"

namespace walpost {

absl::StatusOr<std::unique_ptr<Injection>> Injection::Start(const std::string& command,
                                                            const Properties& variables,
                                                            const Clock& clock) {
  std::vector<std::string> own;
  for (const auto& [name, value] : variables) own.push_back(absl::StrCat(name, "=", value));
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!variables.contains(std::string(*entry, std::strcspn(*entry, "="))))
      environment.push_back(*entry);
  }
  for (std::string& entry : own) environment.push_back(entry.data());
  environment.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  // A server that the command starts must not keep the relay's connections open.
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  // In a session of its own, it can be ended with all its children, and a prompt for a password
  // fails at once for lack of a terminal.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored;
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

  std::string shell = "/bin/sh";
  std::string flag = "-c";
  std::string text = command;
  char* const words[] = {shell.data(), flag.data(), text.data(), nullptr};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, shell.c_str(), &files, &attributes, words, environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return absl::InternalError(absl::StrCat("cannot start: ", std::strerror(error)));
  return std::make_unique<Injection>(pid, clock);
}

Injection::~Injection() {
  if (pid_ == 0) return;
  kill(-pid_, SIGTERM);
  // Until it is reaped, its id cannot become that of another group.
  const absl::Time deadline = clock_.Now() + absl::Seconds(2);
  siginfo_t ended = {};
  while (waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0 &&
         clock_.Now() < deadline) {
    clock_.Sleep(absl::Milliseconds(20));
  }
  kill(-pid_, SIGKILL);
  // One that runs as another user, as under sudo, may have outlived both signals.
  waitpid(pid_, nullptr, WNOHANG);
}

std::optional<absl::Status> Injection::Poll() {
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) == 0) return std::nullopt;
  pid_ = 0;
  if (status == 0) return absl::OkStatus();
  return absl::AbortedError(WIFEXITED(status)
                                ? absl::StrCat("exited with ", WEXITSTATUS(status))
                                : absl::StrCat("was ended by signal ", WTERMSIG(status)));
}

}  // namespace walpost
