#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/log.h"
#include "walpost/cli/render.h"

namespace walpost {
namespace {

const char* NameOfStage(BackfillState::Stage stage) {
  constexpr const char* kNames[] = {"planned", "requested", "running",  "paused",
                                    "done",    "failed",    "cancelled"};
  return kNames[static_cast<int>(stage)];
}

std::string DescribeBackfill(const BackfillState& state) {
  const SnapshotJob& job = state.job;
  const std::string tables = absl::StrJoin(state.tables, ", ");
  const std::string estimate =
      job.estimated_rows > job.rows ? absl::StrCat("about ", job.estimated_rows) : "";
  const std::string rate = job.rows_per_second > 0
                               ? absl::StrCat(", at most ", job.rows_per_second, " rows a second")
                               : "";
  if (state.stage == BackfillState::Stage::kPlanned) {
    return absl::StrCat("The relay would send ",
                        job.choices.empty() ? "every row" : "the chosen rows", " of ", tables,
                        estimate.empty() ? "" : " (" + estimate + " in all)", " again", rate,
                        ". Consumers see repeats. To do it, add --yes.");
  }
  return absl::StrCat("Backfill ", job.id, ": ", NameOfStage(state.stage), ", ", job.rows,
                      estimate.empty() ? "" : " of " + estimate, " rows sent", rate,
                      tables.empty() ? "" : "; left: " + tables, job.error.empty() ? "" : "; ",
                      job.error, ".");
}

}  // namespace

Rendering Render(const BackfillOutcome& outcome) {
  std::string text = outcome.backfills.empty() ? "There is no backfill.\n" : "";
  std::vector<Json> backfills;
  bool awaits_relay = false;
  for (const BackfillState& state : outcome.backfills) {
    const SnapshotJob& job = state.job;
    absl::StrAppend(&text, Printable(DescribeBackfill(state)), "\n");
    const bool planned = state.stage == BackfillState::Stage::kPlanned;
    awaits_relay |= !planned && state.stage < BackfillState::Stage::kPaused;
    backfills.push_back(
        Json::Object({{"id", planned ? Json() : Json(job.id)},
                      {"state", NameOfStage(state.stage)},
                      {"tables_left", Json::Array({state.tables.begin(), state.tables.end()})},
                      {"rows_sent", job.rows},
                      {"rows_estimated", job.estimated_rows},
                      {"rows_per_second", job.rows_per_second},
                      {"error", job.error.empty() ? Json() : Json(job.error)}}));
  }
  if (awaits_relay && !outcome.relay_is_running)
    text += "No relay is running. The next one to start goes on with this.\n";
  return {.text = std::move(text),
          .json = Json::Object({{"ok", !outcome.failed}, {"backfills", Json::Array(backfills)}}),
          .finding = outcome.failed};
}

}  // namespace walpost
