#include "walpost/scratch/injection.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

// Runs in the child. posix_spawn can do all this only from glibc 2.34, and the archive runs
// on 2.17.
[[noreturn]] void BecomeInjection(char* const* words, char* const* environment) {
  // In a session of its own, it can be ended with all its children, and a prompt for a password
  // fails at once for lack of a terminal.
  setsid();
  std::signal(SIGPIPE, SIG_DFL);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  // A server that the command starts must not keep the relay's connections open.
  if (DIR* files = opendir("/proc/self/fd")) {
    while (const dirent* entry = readdir(files)) {
      const int file = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
      if (file > STDERR_FILENO) fcntl(file, F_SETFD, FD_CLOEXEC);
    }
    execve(words[0], words, environment);
  }
  _exit(127);  // As a shell does for a command that it cannot run.
}

}  // namespace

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

  std::string shell = "/bin/sh";
  std::string flag = "-c";
  std::string text = command;
  char* const words[] = {shell.data(), flag.data(), text.data(), nullptr};
  const pid_t pid = fork();
  if (pid < 0) return absl::InternalError(absl::StrCat("cannot start: ", std::strerror(errno)));
  if (pid == 0) BecomeInjection(words, environment.data());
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
