#include "walpost/cli/answers.h"

#include "walpost/base/json_strings.h"
#include "walpost/base/status.h"
#include "walpost/cli/render.h"

namespace walpost {
namespace {

absl::StatusOr<CommandAnswer> AnswerRecover(Connector& connector, std::optional<Remedy> remedy) {
  if (!remedy) {
    ASSIGN_OR_RETURN(const RecoveryChoices choices, ListRecoveryChoices(connector));
    return CommandAnswer{Render(choices)};
  }
  ASSIGN_OR_RETURN(const Recovery recovery, ApplyRemedy(connector, *remedy));
  return CommandAnswer{Render(recovery)};
}

absl::StatusOr<CommandAnswer> AnswerOfBackfill(const absl::StatusOr<BackfillOutcome>& outcome) {
  RETURN_IF_ERROR(outcome.status());
  return CommandAnswer{Render(*outcome), outcome->awaited};
}

bool FlagOf(const JsonValue& object, absl::string_view name) { return object.Text(name) == "true"; }

int64_t CountOf(const JsonValue& object, absl::string_view name) {
  const JsonValue* member = object.Find(name);
  return member == nullptr ? 0 : std::max<int64_t>(0, member->Integer<int64_t>().value_or(0));
}

}  // namespace

Json CommandAnswer::ToJson() const {
  Json::Members members = {{"text", rendering.text},
                           {"json", rendering.json},
                           {"finding", rendering.finding},
                           {"lacks_trend", rendering.lacks_trend}};
  if (backfill) {
    members.emplace_back("backfill", Json::Object({{"id", backfill->id},
                                                   {"goes_on", backfill->goes_on},
                                                   {"rows", backfill->rows},
                                                   {"estimated_rows", backfill->estimated_rows},
                                                   {"hold", backfill->hold}}));
  }
  return Json::Object(members);
}

std::optional<CommandAnswer> CommandAnswer::Read(const JsonValue& value) {
  const JsonValue* text = value.Find("text");
  const JsonValue* json = value.Find("json");
  if (text == nullptr || json == nullptr) return std::nullopt;
  CommandAnswer answer = {
      {.text = text->text,
       .json = ChangeStrings(*json, [](absl::string_view same) { return std::string(same); }),
       .finding = FlagOf(value, "finding"),
       .lacks_trend = FlagOf(value, "lacks_trend")}};
  if (const JsonValue* backfill = value.Find("backfill")) {
    answer.backfill = {backfill->Text("id"), FlagOf(*backfill, "goes_on"),
                       CountOf(*backfill, "rows"), CountOf(*backfill, "estimated_rows"),
                       backfill->Text("hold")};
  }
  return answer;
}

absl::StatusOr<CommandAnswer> Answerer::AnswerStatus(Connector& connector) {
  ASSIGN_OR_RETURN(const StatusReport report, ReadStatus(connector));
  const absl::Time now = connector.clock.Now();
  const std::lock_guard lock(mutex_);
  // A slow --interval needs its last reading, however old. Those of other connectors may go.
  std::erase_if(readings_, [&](const auto& entry) {
    return entry.first != report.connector && now - entry.second.last > absl::Hours(1);
  });
  Readings& readings = readings_[report.connector];
  readings.last = now;
  const std::vector<SlotForecast> slots =
      readings.history.Add(report.server_read_at, report.server);
  return CommandAnswer{
      Render(report, slots.empty() ? std::nullopt
                                   : std::optional(AssessSlot(slots[0], {.warns_early = true})))};
}

absl::StatusOr<CommandAnswer> Answerer::Answer(Connector& connector,
                                               const CommandRequest& request) {
  using enum CommandRequest::Verb;
  const Settings& settings = connector.settings;
  switch (request.verb) {
    case kStatus:
      break;
    case kSkip: {
      ASSIGN_OR_RETURN(const HeldEvent held, Skip(settings, *connector.sink, request.id));
      return CommandAnswer{RenderSkipped(held, settings.dead_letters.topic)};
    }
    case kDecide: {
      ASSIGN_OR_RETURN(const HeldEvent held,
                       Decide(settings, *connector.sink, request.table, request.send_as));
      return CommandAnswer{RenderDecided(held)};
    }
    case kRecover:
      return AnswerRecover(connector, request.remedy);
    case kBackfill:
      return AnswerOfBackfill(RunBackfill(connector, request.backfill, request.id));
    case kBackfillProgress:
      return AnswerOfBackfill(FollowBackfill(connector, request.id));
  }
  return AnswerStatus(connector);
}

}  // namespace walpost
