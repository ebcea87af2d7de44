#include "walpost/worker/views.h"

#include "absl/strings/numbers.h"
#include "walpost/monitor/span_metrics.h"

namespace walpost {
namespace {

Json::Members DescribeHealth(const Runner& runner, const Health& health) {
  Json::Members members = {
      {"name", runner.name()}, {"state", NameOf(health.state)}, {"ready", health.ready}};
  if (!health.problem.empty()) members.emplace_back("problem", health.problem);
  if (!health.cure.empty()) members.emplace_back("cure", health.cure);
  const ConnectorConfig::Drift drift = runner.config().drift();
  if (drift.differs) members.emplace_back("file_differs", true);
  if (!drift.refusal.empty()) members.emplace_back("file_refused", drift.refusal);
  if (health.slot_lost) members.emplace_back("slot_lost", true);
  std::vector<Json> warnings;
  for (const Warning& warning : health.warnings) {
    Json::Members parts = {{"problem", warning.problem}};
    if (!warning.cure.empty()) parts.emplace_back("cure", warning.cure);
    warnings.push_back(Json::Object(parts));
  }
  if (!warnings.empty()) members.emplace_back("warnings", Json::Array(warnings));
  return members;
}

Json DescribeSlot(const Runner& runner, const std::optional<absl::StatusOr<ServerSlots>>& server) {
  if (!server) return {};
  if (!server->ok())
    return Json::Object({{"error", runner.config().Redact(server->status().message())}});
  if ((*server)->slots.empty()) return Json::Object({{"error", "the slot does not exist"}});
  const SlotFigures& slot = (*server)->slots.front();
  return Json::Object({{"name", slot.name},
                       {"state", NameOf(slot.state)},
                       {"lag_bytes", slot.lag_bytes},
                       {"retained_bytes", slot.retained_bytes},
                       {"headroom_bytes", slot.headroom_bytes}});
}

// A null stands for what is not known.
Json::Members DescribeWaiting(const ConnectorReading& connector) {
  using enum ConnectorState;
  std::optional<int64_t> count;
  int64_t oldest_us = 0;
  bool more_may_wait = false;
  if (const std::optional<ConnectorStatus::Backlog>& backlog = connector.view.backlog) {
    count = backlog->rows;
    oldest_us = backlog->oldest_us;
  } else if (!connector.polls) {
    // A relay knows only the events that it has read. Those behind them show as the slot's lag.
    const ConnectorState state = connector.health.state;
    more_may_wait = state != kStreaming && state != kSnapshot;
    if (!more_may_wait || connector.pending.events > 0) count = connector.pending.events;
    oldest_us = connector.pending.oldest_commit_us;
  }
  const bool has_age = count.value_or(0) > 0 && oldest_us != 0;
  return {{"pending", count},
          {"more_may_wait", more_may_wait},
          {"oldest_seconds", has_age ? Json(connector.AgeSeconds(oldest_us)) : Json()}};
}

Json DescribeConnector(const Runner& runner, int64_t after_us) {
  const ConnectorReading connector = runner.Read();
  const ConnectorStatus::View& view = connector.view;
  std::vector<Json> samples;
  for (const LagMonitor::Sample& sample : runner.lag().History(after_us))
    samples.push_back(Json::Array({sample.time_us, sample.events, sample.lag_bytes}));
  Json::Members members = DescribeHealth(runner, connector.health);
  members.insert(members.end(), {{"slot", DescribeSlot(runner, connector.slot)},
                                 {"published", connector.events.size_bytes().count()},
                                 {"counting_since_us", connector.counting_since_us},
                                 {"dead_letters", view.dead_letters},
                                 {"snapshot_rows", view.snapshot.rows},
                                 {"snapshot_rows_estimated", view.snapshot.estimated_rows},
                                 {"samples", Json::Array(samples)}});
  for (auto& member : DescribeWaiting(connector)) members.push_back(std::move(member));
  return Json::Object(members);
}

}  // namespace

HttpReply Metrics(const Supervisor& supervisor, bool with_debezium_names) {
  Exposition out;
  for (const std::shared_ptr<Runner>& runner : supervisor.All()) {
    const ConnectorReading connector = runner->Read();
    AddConnectorMetrics(connector, out);
    out.Gauge("walpost_config_file_differs", "1 if its files say something else than what runs.",
              {{"connector", runner->name()}}, runner->config().drift().differs ? 1 : 0);
    if (with_debezium_names) AddDebeziumMetrics(connector, out);
  }
  AddSpanMetrics(out);
  out.AddProcess();
  return out.ToReply();
}

HttpReply Liveness(const Supervisor& supervisor) {
  std::vector<Json> stuck;
  for (const std::shared_ptr<Runner>& runner : supervisor.All()) {
    if (const Health health = runner->health(); health.needs_restart)
      stuck.push_back(Json::Object(DescribeHealth(*runner, health)));
  }
  if (stuck.empty()) return HttpReply::OfJson(Json::Object({{"alive", true}}));
  return HttpReply::OfJson(Json::Object({{"alive", false}, {"connectors", Json::Array(stuck)}}),
                           503);
}

HttpReply Readiness(const Supervisor& supervisor, const HttpRequest& request) {
  std::vector<std::shared_ptr<Runner>> runners = supervisor.All();
  if (const auto name = request.query.find("connector"); name != request.query.end()) {
    const absl::StatusOr<std::shared_ptr<Runner>> runner = supervisor.Find(name->second);
    if (!runner.ok()) return HttpReply::Error(404, runner.status().message());
    runners = {*runner};
  }
  bool ready = true;
  std::vector<Json> connectors;
  for (const std::shared_ptr<Runner>& runner : runners) {
    const Health health = runner->health();
    ready &= health.ready;
    connectors.push_back(Json::Object(DescribeHealth(*runner, health)));
  }
  return HttpReply::OfJson(
      Json::Object({{"ready", ready}, {"connectors", Json::Array(connectors)}}), ready ? 200 : 503);
}

HttpReply Overview(const Supervisor& supervisor, const HttpRequest& request) {
  int64_t after_us = 0;
  const auto after = request.query.find("after");
  if (after != request.query.end() && !absl::SimpleAtoi(after->second, &after_us))
    return HttpReply::Error(400, "`after` takes microseconds since 1970");
  const int64_t now_us = supervisor.clock().WallTimeUs();
  std::vector<Json> connectors;
  for (const std::shared_ptr<Runner>& runner : supervisor.All())
    connectors.push_back(DescribeConnector(*runner, after_us));
  return HttpReply::OfJson(Json::Object(
      {{"version", WALPOST_VERSION}, {"now_us", now_us}, {"connectors", Json::Array(connectors)}}));
}

HttpReply PageFile(absl::string_view name) {
  // The build makes these from the files in page/.
  constexpr char kHtml[] =
#include "page.html.inc"
      ;
  constexpr char kStyle[] =
#include "page.css.inc"
      ;
  constexpr char kScript[] =
#include "page.js.inc"
      ;
  if (name == "page.css") return {200, "text/css; charset=utf-8", kStyle};
  if (name == "page.js") return {200, "text/javascript; charset=utf-8", kScript};
  return {200,
          "text/html; charset=utf-8",
          kHtml,
          {{"Content-Security-Policy",
            "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
            "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"}}};
}

}  // namespace walpost
