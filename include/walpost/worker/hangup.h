// SIGHUP, which asks `walpost run` to reload. The signal is blocked and fetched rather than
// handled, so that it interrupts no thread's system call.
#pragma once

namespace walpost {

// Call it before the process has a second thread.
void BlockHangup();
// Whether the signal has come since the last call.
bool TakeHangup();

}  // namespace walpost
