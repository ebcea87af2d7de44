#include <utility>

#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/http/exposition.h"
#include "walpost/ops/commands.h"
#include "walpost/ops/slot_commands.h"
#include "walpost/postgres/dsn.h"
#include "walpost/postgres/slot_metrics.h"
#include "walpost/postgres/slot_watcher.h"

namespace walpost {
namespace {

absl::StatusOr<Sighting> LookAtSlots(Connection& connection, const SlotsOptions& options,
                                     SlotHistory& history, const Clock& clock) {
  ASSIGN_OR_RETURN(ServerSlots server, ReadSlots(connection, options.slot));
  const absl::Time now = clock.Now();
  ASSIGN_OR_RETURN(const bool dated, DateInactiveSlots(connection, server));
  if (!options.slot.empty() && server.slots.empty())
    return absl::NotFoundError(absl::StrCat(server.address, " has no slot ", options.slot));
  const std::vector<SlotForecast> forecasts = history.Add(now, server);

  std::string findings;
  std::vector<Json> slots;
  for (const SlotForecast& forecast : forecasts) {
    slots.push_back(SlotJson(forecast, options.limits));
    for (const std::string& finding : SlotFindings(forecast, options.limits))
      absl::StrAppend(&findings, forecast.slot.name, ": ", finding, "\n");
  }
  return Sighting{
      .text = absl::StrCat(
          Printable(DescribeServer(server)), "\n\n",
          forecasts.empty() ? "There are no replication slots.\n"
                            : SlotTable(forecasts, options.limits),
          findings.empty() ? "" : "\n", findings,
          dated ? "" : "\nGrant this role pg_monitor, so that every abandoned slot can be told.\n"),
      .json = Json::Object({{"ok", findings.empty()},
                            {"server", ServerJson(server)},
                            {"slots", Json::Array(slots)}}),
      .finding = !findings.empty(),
      .lacks_trend = !forecasts.empty()};
}

HttpReply AnswerScrape(const HttpRequest& request, const SlotWatcher& watcher) {
  const std::string page = request.path.size() == 1 ? request.path.front() : "";
  if (request.method != "GET" || (page != "metrics" && page != "healthz" && page != "readyz"))
    return HttpReply::Error(404, "this exporter serves GET /metrics, /healthz and /readyz");
  const absl::StatusOr<ServerSlots> server = watcher.Latest();
  if (page == "metrics") {
    Exposition exposition;
    exposition.Add(SlotFamilies({{.server = server}}));
    exposition.AddProcess();
    return exposition.ToReply();
  }
  if (page == "readyz" && !server.ok()) return HttpReply::Error(503, server.status().message());
  return HttpReply::OfJson(Json::Object({{"ok", true}}));
}

absl::Status ExportSlots(const Properties& keywords, const SlotsOptions& options,
                         const Clock& clock) {
  ASSIGN_OR_RETURN(const ListenAddress address, ListenAddress::Parse(options.listen));
  const SlotWatcher watcher([&](const Clock& own) { return OpenDsn(keywords, own); }, options.slot,
                            options.watch.interval, clock);
  ASSIGN_OR_RETURN(const std::unique_ptr<HttpServer> server,
                   HttpServer::Start({.address = address}, [&](const HttpRequest& request) {
                     return AnswerScrape(request, watcher);
                   }));
  LogInfo("serving slot metrics at http://", server->address().ToString(), "/metrics");
  std::string logged;
  while (Pause(absl::Seconds(1), clock)) {
    const absl::StatusOr<ServerSlots> latest = watcher.Latest();
    const std::string line = latest.ok()
                                 ? absl::StrCat("reading the slots of ", DescribeServer(*latest))
                                 : std::string(latest.status().message());
    if (line != std::exchange(logged, line))
      Log(latest.ok() ? LogLevel::kInfo : LogLevel::kWarning, line);
  }
  return absl::OkStatus();
}

}  // namespace

int SlotsCommand(const SlotsOptions& options, const Clock& clock) {
  const absl::StatusOr<Properties> keywords = ParseDsn(options.dsn);
  if (!keywords.ok()) return ExitForConfig(keywords.status());
  if (!options.listen.empty()) return ExitFor(ExportSlots(*keywords, options, clock));
  absl::StatusOr<Connection> connection;
  SlotHistory history;
  return Watch(options.watch, clock, [&]() -> absl::StatusOr<Sighting> {
    if (!connection.ok()) connection = OpenDsn(*keywords, clock);
    RETURN_IF_ERROR(connection.status());
    absl::StatusOr<Sighting> sighting = LookAtSlots(*connection, options, history, clock);
    if (!sighting.ok()) connection = sighting.status();
    return sighting;
  });
}

}  // namespace walpost
