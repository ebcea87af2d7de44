#include "walpost/worker/routes.h"

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "walpost/base/memory.h"
#include "walpost/secrets/stores.h"
#include "walpost/worker/connect_api.h"
#include "walpost/worker/views.h"

namespace walpost {
namespace {

constexpr size_t kLargeBodyBytes = 16 << 10;

struct ApiRoute {
  absl::string_view method;
  absl::string_view pattern;
  Endpoint* endpoint;
};

constexpr ApiRoute kApiRoutes[] = {
    {"GET", "connectors", ListConnectors},
    {"POST", "connectors", CreateConnector},
    {"GET", "connectors/*", GetConnector},
    {"DELETE", "connectors/*", DeleteConnector},
    {"GET", "connectors/*/config", GetConfig},
    {"PUT", "connectors/*/config", PutConfig},
    {"PATCH", "connectors/*/config", PatchConfig},
    {"GET", "connectors/*/status", GetStatus},
    {"GET", "connectors/*/tasks", GetTasks},
    {"GET", "connectors/*/tasks/*/status", GetTaskStatus},
    {"POST", "connectors/*/tasks/*/restart", RestartTask},
    {"PUT", "connectors/*/pause", PauseConnector},
    {"PUT", "connectors/*/resume", ResumeConnector},
    {"PUT", "connectors/*/stop", StopConnector},
    {"POST", "connectors/*/restart", RestartConnector},
    {"GET", "connectors/*/topics", GetTopics},
    {"PUT", "connectors/*/topics/reset", ResetTopics},
    {"GET", "connectors/*/offsets", GetOffsets},
    {"PATCH", "connectors/*/offsets", PatchOffsets},
    {"DELETE", "connectors/*/offsets", DeleteOffsets},
    {"GET", "connectors/*/commands/*", ServeCommand},
    {"POST", "connectors/*/commands/*", ServeCommand},
    {"GET", "connector-plugins", ListPlugins},
    {"GET", "connector-plugins/*/config", GetPluginConfig},
    {"PUT", "connector-plugins/*/config/validate", ValidateConfig},
    {"POST", "reload", ReloadFiles},
};

bool Fits(absl::string_view pattern, const std::vector<std::string>& path) {
  const std::vector<absl::string_view> parts = absl::StrSplit(pattern, '/');
  return absl::c_equal(parts, path,
                       [](auto part, const auto& given) { return part == "*" || part == given; });
}

// Empty while the brokers do not answer.
std::string AskForClusterId(const ConfigSources& sources, const Clock& clock) {
  const absl::StatusOr<KafkaSettings> kafka = LoadWorkersKafka(sources, RealSecretStores(clock));
  if (!kafka.ok() || !kafka->client.contains("bootstrap.servers")) return "";
  Settings settings;
  settings.kafka = *kafka;
  const absl::StatusOr<std::unique_ptr<KafkaSink>> sink = KafkaSink::Create(settings, clock);
  return sink.ok() ? (*sink)->ClusterId(absl::Milliseconds(500)) : "";
}

}  // namespace

HttpReply Routes::Serve(const HttpRequest& request) {
  std::optional<HttpReply> view = request.method == "GET" ? ServeView(request) : std::nullopt;
  return view ? *std::move(view) : ServeApi(request);
}

std::optional<HttpReply> Routes::ServeView(const HttpRequest& request) {
  if (request.path.empty()) {
    if (request.wants_html) return PageFile("page.html");
    return HttpReply::OfJson(Json::Object(
        {{"version", kConnectVersion}, {"commit", "walpost"}, {"kafka_cluster_id", ClusterId()}}));
  }
  if (request.path.size() > 1) return std::nullopt;
  const std::string& name = request.path.front();
  if (name == "metrics") return Metrics(supervisor_, with_debezium_metrics_);
  if (name == "healthz") return Liveness(supervisor_);
  if (name == "readyz") return Readiness(supervisor_, request);
  if (name == "overview") return Overview(supervisor_, request);
  if (name == "page.css" || name == "page.js") return PageFile(name);
  if (name != "health") return std::nullopt;
  const bool alive = Liveness(supervisor_).status == 200;
  return HttpReply::OfJson(
      Json::Object({{"status", alive ? "healthy" : "unhealthy"},
                    {"message",
                     alive ? "Ready to handle requests." : "A connector is stuck; see /healthz."}}),
      alive ? 200 : 500);
}

HttpReply Routes::ServeApi(const HttpRequest& request) {
  bool path_exists = false;
  for (const ApiRoute& route : kApiRoutes) {
    if (!Fits(route.pattern, request.path)) continue;
    path_exists = true;
    if (route.method != request.method) continue;
    const bool slow =
        request.method != "GET" || route.endpoint == GetOffsets || route.endpoint == ServeCommand;
    if (slow && !slow_places_.try_acquire())
      return HttpReply::Error(503, "Too many changes are waiting; try again in a moment");
    const absl::Cleanup leave = [&] {
      if (slow) slow_places_.release();
    };
    // A body that is taken apart is some twenty times its size, so large ones take turns.
    std::unique_lock turn(large_body_mutex_, std::defer_lock);
    if (slow && request.body.size() > kLargeBodyBytes) turn.lock();
    Answer answer = route.endpoint({supervisor_, request, request.host, commands_});
    // The next one may have its turn on a thread with another heap.
    if (turn) ReturnFreeMemory();
    if (answer.ok()) return *std::move(answer);
    return HttpReply::Error(static_cast<int>(HttpErrorOf(answer.status())),
                            answer.status().message());
  }
  return path_exists ? HttpReply::Error(405, "HTTP 405 Method Not Allowed")
                     : HttpReply::Error(404, "HTTP 404 Not Found");
}

// Health probes ask for "/" too, so this seldom waits, and briefly.
std::string Routes::ClusterId() {
  const std::lock_guard lock(cluster_mutex_);
  const Clock& clock = supervisor_.clock();
  if (!cluster_id_.empty() || clock.Now() < next_cluster_lookup_) return cluster_id_;
  cluster_id_ = AskForClusterId(supervisor_.common(), clock);
  next_cluster_lookup_ = clock.Now() + absl::Seconds(10);
  return cluster_id_;
}

}  // namespace walpost
