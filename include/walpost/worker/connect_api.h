// Kafka Connect's REST API, part by part. routes.h says which path leads where.
#pragma once

#include <string>

#include "walpost/config/document.h"
#include "walpost/http/server.h"
#include "walpost/worker/supervisor.h"

namespace walpost {

inline constexpr char kConnectorClass[] = "io.debezium.connector.postgresql.PostgresConnector";
// Clients read the first two numbers to learn which requests they may make. They are those of the
// Connect that the API is tested against.
inline constexpr char kConnectVersion[] = "4.4.0-walpost-" WALPOST_VERSION;

class CommandRoutes;

struct Call {
  // The connector or the plugin that the path names.
  const std::string& subject() const { return request.path[1]; }

  Supervisor& supervisor;
  const HttpRequest& request;
  const std::string& worker_id;
  CommandRoutes& commands;
};

// An error is a 500, unless http/errors.h gave it another status.
using Answer = absl::StatusOr<HttpReply>;
using Endpoint = Answer(const Call& call);

// A body that is one JSON object, and a config in one.
absl::StatusOr<JsonValue> ReadBody(const Call& call);
absl::StatusOr<Properties> ReadConfig(const JsonValue& map);

Endpoint ListConnectors, CreateConnector, GetConnector, DeleteConnector;
Endpoint GetConfig, PutConfig, PatchConfig;
Endpoint GetStatus, GetTasks, GetTaskStatus;
Endpoint PauseConnector, ResumeConnector, StopConnector, RestartConnector, RestartTask;
Endpoint ReloadFiles;  // walpost's own.
Endpoint GetTopics, ResetTopics;
Endpoint GetOffsets, PatchOffsets, DeleteOffsets;
Endpoint ServeCommand;
Endpoint ListPlugins, GetPluginConfig, ValidateConfig;

}  // namespace walpost
