#include "walpost/cli/process_clock.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <ctime>

namespace walpost {
namespace {

std::atomic<bool> stop_signal = false;

extern "C" void OnStopSignal(int /*signal*/) { stop_signal = true; }

}  // namespace

ProcessClock::ProcessClock() {
  struct sigaction action = {};
  action.sa_handler = OnStopSignal;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  action.sa_handler = SIG_IGN;
  action.sa_flags = 0;
  sigaction(SIGPIPE, &action, nullptr);
}

void ProcessClock::StopAtHangUp() {
  // The handler stays, since both the kernel and the shell may send the signal.
  if (std::signal(SIGHUP, OnStopSignal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
}

absl::Time ProcessClock::Now() const {
  return absl::FromUnixNanos(
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

int64_t ProcessClock::WallTimeUs() const {
  return std::chrono::duration_cast<std::chrono::microseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

void ProcessClock::Sleep(absl::Duration duration) const {
  const timespec pause = absl::ToTimespec(duration);
  nanosleep(&pause, nullptr);
}

bool ProcessClock::stop_requested() const { return stop_signal.load(std::memory_order_relaxed); }

}  // namespace walpost
