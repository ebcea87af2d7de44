#include "walpost/monitor/slot_reports.h"

#include <utility>

#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/monitor/slot_metrics.h"
#include "walpost/monitor/slot_watcher.h"
#include "walpost/postgres/dsn.h"

namespace walpost {
namespace {

HttpReply AnswerScrape(const HttpRequest& request, const SlotWatcher& watcher) {
  const std::string page = request.path.size() == 1 ? request.path.front() : "";
  if (request.method != "GET" || (page != "metrics" && page != "healthz" && page != "readyz"))
    return HttpReply::Error(404, "this exporter serves GET /metrics, /healthz and /readyz");
  const absl::StatusOr<ServerSlots> server = watcher.Latest();
  if (page == "metrics") {
    Exposition exposition;
    AddSlotMetrics(server, {}, exposition);
    exposition.AddProcess();
    return exposition.ToReply();
  }
  if (page == "readyz" && !server.ok()) return HttpReply::Error(503, server.status().message());
  return HttpReply::OfJson(Json::Object({{"ok", true}}));
}

}  // namespace

absl::StatusOr<SlotsReport> SlotReporter::Next() {
  if (!connection_.ok()) connection_ = OpenDsn(keywords_, clock_);
  RETURN_IF_ERROR(connection_.status());
  absl::StatusOr<SlotsReport> report = Read(*connection_);
  if (!report.ok()) connection_ = report.status();
  return report;
}

absl::StatusOr<SlotsReport> SlotReporter::Read(Connection& connection) {
  SlotsReport report;
  ASSIGN_OR_RETURN(report.server, ReadSlots(connection, slot_));
  const absl::Time now = clock_.Now();
  ASSIGN_OR_RETURN(report.dated, DateInactiveSlots(connection, report.server));
  if (!slot_.empty() && report.server.slots.empty())
    return absl::NotFoundError(absl::StrCat(report.server.address, " has no slot ", slot_));
  for (const SlotForecast& forecast : history_.Add(now, report.server))
    report.slots.push_back(AssessSlot(forecast, limits_));
  return report;
}

absl::Status ExportSlots(const Properties& keywords, const std::string& slot,
                         const std::string& listen, absl::Duration period, const Clock& clock) {
  ASSIGN_OR_RETURN(const ListenAddress address, ListenAddress::Parse(listen));
  const SlotWatcher watcher([&](const Clock& own) { return OpenDsn(keywords, own); }, slot, period,
                            clock);
  ASSIGN_OR_RETURN(const std::unique_ptr<HttpServer> server,
                   HttpServer::Start({.address = address}, [&](const HttpRequest& request) {
                     return AnswerScrape(request, watcher);
                   }));
  LogInfo("serving slot metrics at http://", server->address().ToString(), "/metrics");
  std::string logged;
  while (SleepUnlessStopped(absl::Seconds(1), clock)) {
    const absl::StatusOr<ServerSlots> latest = watcher.Latest();
    const std::string line = latest.ok() ? absl::StrCat("reading the slots of ", latest->Describe())
                                         : std::string(latest.status().message());
    if (line != std::exchange(logged, line))
      Log(latest.ok() ? LogLevel::kInfo : LogLevel::kWarning, line);
  }
  return absl::OkStatus();
}

}  // namespace walpost
