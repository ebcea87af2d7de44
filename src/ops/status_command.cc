#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/ops/commands.h"
#include "walpost/ops/connector.h"
#include "walpost/ops/polling_reports.h"
#include "walpost/ops/slot_commands.h"
#include "walpost/postgres/failover_check.h"

namespace walpost {
namespace {

struct Standing {
  const char* state;
  std::string detail;
  bool well = false;
};

// What the servers say of a connector. Its slot's figures need PostgreSQL alone.
struct StatusFacts {
  ServerSlots server;
  std::optional<SlotForecast> forecast;
  absl::StatusOr<StartupState> survey;
  std::optional<std::vector<std::string>> failover_risks;  // If the config counts on failover.
};

Standing JudgeStanding(const absl::StatusOr<StartupState>& survey, const Settings& settings) {
  if (!survey.ok()) return {"unknown", std::string(survey.status().message())};
  const std::optional<Position>& stored = survey->journal.position;
  if (settings.snapshot.mode == SnapshotMode::kInitialOnly && stored && !stored->retired) {
    if (stored->snapshot_pending) return {"snapshotting", "the snapshot is not finished", true};
    return {"finished", "the snapshot was taken, and snapshot.mode is initial_only", true};
  }
  const bool in_use = survey->slot && survey->slot->holder_pid != 0;
  const std::optional<Gap> gap = OpenGap(*survey);
  if (gap && gap->kind != Gap::Kind::kTakeover)
    return {"gap", std::string(gap->ToStatus().message())};
  if (const std::optional<HeldEvent> held = FindHeldEvent(survey->journal)) {
    return {"held", absl::StrCat("at event ", held->id, ": ", held->cause,
                                 ". Mend the cause, or pass the event with `walpost skip`")};
  }
  if (!stored || stored->retired) {
    if (survey->slot) {
      return {"foreign", "the slot exists, but walpost has not taken it over. See `walpost check`",
              in_use};
    }
    if (stored && stored->polled) return {"new", "so far it has only polled", true};
    if (stored) return {"dropped", "the next `walpost run` starts afresh", true};
    return {"new", "it has never run", true};
  }
  if (!in_use) return {"stopped", "no relay has the slot, so WAL piles up until one starts"};
  if (stored->snapshot_pending)
    return {"snapshotting", "the tables' rows go before the stream", true};
  return {"streaming", "", true};
}

absl::StatusOr<StatusFacts> GatherStatus(Connector& connector, SlotHistory& history) {
  const DatabaseSettings& database = connector.settings.database;
  if (!connector.source->Sql().ok()) RETURN_IF_ERROR(connector.source->Connect());
  ASSIGN_OR_RETURN(Connection * sql, connector.source->Sql());
  StatusFacts facts = {.survey = connector.ReadState()};
  ASSIGN_OR_RETURN(facts.server, ReadSlots(*sql, database.slot_name));
  const absl::Time now = connector.clock.Now();
  RETURN_IF_ERROR(DateInactiveSlots(*sql, facts.server).status());
  for (SlotForecast& forecast : history.Add(now, facts.server))
    facts.forecast = std::move(forecast);
  if (facts.survey.ok() && facts.survey->slot) {
    ASSIGN_OR_RETURN(FailoverReadiness failover,
                     CheckFailover(*sql, database, facts.survey->slot, connector.clock));
    if (failover.expected) facts.failover_risks = std::move(failover.risks);
  }
  return facts;
}

const Position* StoredPosition(const StatusFacts& facts) {
  if (!facts.survey.ok()) return nullptr;
  const std::optional<Position>& stored = facts.survey->journal.position;
  return stored && !stored->retired && stored->cursor.lsn ? &*stored : nullptr;
}

std::string StatusText(const Connector& connector, const Standing& standing,
                       const StatusFacts& facts) {
  std::string text;
  const auto line = [&](const char* label, const auto&... parts) {
    absl::StrAppendFormat(&text, "%-10s %s\n", label, Printable(absl::StrCat(parts...)));
  };
  line("connector", connector.settings.name);
  line("state", standing.state, standing.detail.empty() ? "" : ": ", standing.detail);
  line("database", connector.settings.database.name, ", on ", DescribeServer(facts.server));
  if (const Position* position = StoredPosition(facts)) {
    const Witness& last = position->cursor.last;
    const absl::Duration age = absl::Microseconds(
        std::max<int64_t>(0, connector.clock.WallTimeUs() - last.commit_time_us));
    line("position", position->cursor.lsn.ToString(),
         last.xid == 0 ? ""
                       : absl::StrCat(", with the last delivered change committed ",
                                      FormatTimeSpan(age), " ago"));
  }
  if (!facts.forecast) {
    line("slot", connector.settings.database.slot_name, ", does not exist");
    return text;
  }
  const SlotFigures& slot = facts.forecast->slot;
  line("slot", slot.name, ", ", NameOf(slot.state),
       slot.holder_pid == 0 ? "" : absl::StrCat(" in server process ", slot.holder_pid));
  const std::string trend = DescribeTrend(*facts.forecast);
  line("lag", FormatSize(slot.lag_bytes), trend.empty() ? "" : ", ", trend);
  line("retained", FormatSize(slot.retained_bytes));
  if (slot.state != SlotState::kInvalid)
    line("headroom", slot.headroom_bytes ? FormatSize(*slot.headroom_bytes) : "no limit");
  if (facts.forecast->time_left) line("time left", FormatTimeSpan(*facts.forecast->time_left));
  if (facts.failover_risks) {
    line("failover", facts.failover_risks->empty() ? "safe" : "not safe: ",
         absl::StrJoin(*facts.failover_risks, ". Also, "));
  }
  for (const std::string& finding : SlotFindings(*facts.forecast, {})) line("warning", finding);
  return text;
}

Json PositionJson(const Position* position) {
  if (position == nullptr) return {};
  const Witness& last = position->cursor.last;
  const std::string committed = absl::FormatTime(
      "%Y-%m-%dT%H:%M:%E6SZ", absl::FromUnixMicros(last.commit_time_us), absl::UTCTimeZone());
  return Json::Object({{"lsn", position->cursor.lsn.ToString()},
                       {"timeline", position->timeline},
                       {"last_commit_time", last.xid == 0 ? Json() : Json(committed)},
                       {"snapshot_pending", position->snapshot_pending}});
}

Sighting SightStatus(const Connector& connector, const StatusFacts& facts) {
  const Standing standing = JudgeStanding(facts.survey, connector.settings);
  const bool well = standing.well && (!facts.forecast || SlotFindings(*facts.forecast, {}).empty());
  const std::optional<HeldEvent> held =
      facts.survey.ok() ? FindHeldEvent(facts.survey->journal) : std::nullopt;
  const std::optional<std::vector<std::string>>& risks = facts.failover_risks;
  return {.text = StatusText(connector, standing, facts),
          .json = Json::Object(
              {{"ok", well},
               {"connector", connector.settings.name},
               {"state", standing.state},
               {"detail", standing.detail},
               {"held_event", held ? Json(held->id) : Json()},
               {"position", PositionJson(StoredPosition(facts))},
               {"server", ServerJson(facts.server)},
               {"slot", facts.forecast ? SlotJson(*facts.forecast, {}) : Json()},
               {"failover_risks", risks ? Json::Array({risks->begin(), risks->end()}) : Json()}}),
          .finding = !well,
          // Brokers that do not answer are not waited for twice.
          .lacks_trend = facts.forecast && facts.survey.ok()};
}

}  // namespace

int StatusCommand(const ConfigSources& sources, const WatchOptions& options, const Clock& clock) {
  const absl::StatusOr<std::unique_ptr<Connector>> loaded = Connector::Load(sources, clock);
  if (!loaded.ok()) return ExitForConfig(loaded.status());
  Connector& connector = **loaded;
  SlotHistory history;
  return Watch(options, clock, [&]() -> absl::StatusOr<Sighting> {
    if (connector.settings.outbox.polling) return SightPolling(connector);
    const absl::StatusOr<StatusFacts> facts = GatherStatus(connector, history);
    if (facts.ok()) return SightStatus(connector, *facts);
    connector.source->Disconnect();
    return facts.status();
  });
}

}  // namespace walpost
