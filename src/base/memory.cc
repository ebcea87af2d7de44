#include "walpost/base/memory.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <new>
#include <string_view>

namespace walpost {
namespace {

int out_of_memory_exit_code = 1;

// It allocates nothing and takes no lock, so the log is of no use here.
[[noreturn]] void ExitSaying(std::string_view text) {
  for (const std::string_view part : {std::string_view("walpost: "), text, std::string_view("\n")})
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, part.data(), part.size());
  _exit(out_of_memory_exit_code);
}

// When malloc() fails, RapidJSON writes through the null pointer and librdkafka aborts. Both do so
// at once, while errno still gives the reason. The handler is reset, so any other crash goes on.
extern "C" void OnCrashSignal(int signal) {
  if (errno == ENOMEM) ExitSaying(kOutOfMemory);
  raise(signal);
}

}  // namespace

void ManageProcessMemory(int exit_code) {
#ifdef __GLIBC__
  // By default each large block that is freed raises the size up to which glibc keeps such blocks,
  // to 32 MiB, and each of eight heaps a core keeps its own.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
  mallopt(M_ARENA_MAX, static_cast<int>(std::clamp<long>(sysconf(_SC_NPROCESSORS_ONLN), 4, 8)));
#endif
  out_of_memory_exit_code = exit_code;
  std::set_new_handler([] { ExitSaying(kOutOfMemory); });
  for (const int signal : {SIGSEGV, SIGABRT}) {
    struct sigaction action = {};
    // A sanitizer has a handler of its own.
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = OnCrashSignal;
    action.sa_flags = SA_RESETHAND;
    sigaction(signal, &action, nullptr);
  }
}

void ReturnFreeMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace walpost
