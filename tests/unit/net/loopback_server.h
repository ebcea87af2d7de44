// An HTTP server on a port of its own, and a real clock, for the tests of clients.
#pragma once

#include <httplib.h>

#include <atomic>
#include <csignal>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "walpost/base/clock.h"

namespace walpost {

// Real time, which a test can move on.
class ShiftableClock final : public Clock {
 public:
  absl::Time Now() const override { return absl::Now() + absl::Seconds(shift_seconds.load()); }
  int64_t WallTimeUs() const override { return absl::ToUnixMicros(Now()); }
  void Sleep(absl::Duration duration) const override { absl::SleepFor(duration); }
  bool stop_requested() const override { return stop; }

  std::atomic<int64_t> shift_seconds = 0;
  std::atomic<bool> stop = false;
};

class LoopbackServer {
 public:
  // `handler` gets every GET, POST and PUT, on another thread.
  explicit LoopbackServer(const httplib::Server::Handler& handler) {
    std::signal(SIGPIPE, SIG_IGN);
    server_.Get(".*", handler).Post(".*", handler).Put(".*", handler);
    port_ = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) absl::SleepFor(absl::Milliseconds(1));
  }
  ~LoopbackServer() {
    server_.stop();
    thread_.join();
  }

  std::string Url(absl::string_view path = "") const {
    return absl::StrCat("http://127.0.0.1:", port_, path);
  }

 private:
  httplib::Server server_;
  int port_ = 0;
  std::thread thread_;
};

}  // namespace walpost
