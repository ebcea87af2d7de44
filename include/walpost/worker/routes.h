#pragma once

#include <mutex>
#include <optional>
#include <semaphore>
#include <string>

#include "walpost/http/server.h"
#include "walpost/worker/command_routes.h"
#include "walpost/worker/supervisor.h"

namespace walpost {

// All that `walpost run` serves. Any thread may call.
class Routes {
 public:
  Routes(Supervisor& supervisor, bool with_debezium_metrics, CommandHandler commands)
      : supervisor_(supervisor),
        with_debezium_metrics_(with_debezium_metrics),
        commands_(std::move(commands)) {}

  HttpReply Serve(const HttpRequest& request);

 private:
  std::optional<HttpReply> ServeView(const HttpRequest& request);
  HttpReply ServeApi(const HttpRequest& request);
  std::string ClusterId();

  Supervisor& supervisor_;
  const bool with_debezium_metrics_;
  CommandRoutes commands_;
  // For requests that may wait on a server. They must leave connections for health and metrics.
  std::counting_semaphore<> slow_places_{16};
  std::mutex large_body_mutex_;
  std::mutex cluster_mutex_;
  std::string cluster_id_;
  absl::Time next_cluster_lookup_ = absl::InfinitePast();
};

}  // namespace walpost
