#include "walpost/worker/hangup.h"

#include <csignal>
#include <ctime>

namespace walpost {
namespace {

sigset_t OnlyHangup() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGHUP);
  return signals;
}

}  // namespace

void BlockHangup() {
  const sigset_t signals = OnlyHangup();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool TakeHangup() {
  const sigset_t signals = OnlyHangup();
  const timespec no_wait = {};
  return sigtimedwait(&signals, nullptr, &no_wait) == SIGHUP;
}

}  // namespace walpost
