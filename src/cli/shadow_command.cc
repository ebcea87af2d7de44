#include "walpost/cli/shadow_command.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "walpost/base/log.h"
#include "walpost/ops/invocation.h"

namespace walpost {
namespace {

Json NullIfEmpty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json JsonOfShadowFinding(const ShadowFinding& finding) {
  constexpr const char* kKinds[] = {"different", "only_walpost", "only_live", "unanswered", "held"};
  const bool is_held = finding.kind == ShadowFinding::Kind::kHeld;
  Json::Members members = {{"kind", kKinds[static_cast<int>(finding.kind)]},
                           {"count", finding.count},
                           {"table", NullIfEmpty(finding.table)},
                           {"topic", NullIfEmpty(finding.topic)},
                           {"field", is_held ? Json() : NullIfEmpty(finding.field)},
                           {"cause", is_held ? Json(finding.field) : Json()},
                           {"difference", NullIfEmpty(finding.row)},
                           {"removed_by", NullIfEmpty(finding.cure)},
                           {"first", finding.place}};
  if (finding.in_walpost) {
    members.emplace_back("walpost", finding.in_walpost);
    members.emplace_back("live", finding.in_live);
  }
  return Json::Object(members);
}

std::string TextOfShadowFinding(const ShadowFinding& finding) {
  std::string text = absl::StrFormat("%9d  %s\n", finding.count, Printable(finding.Describe()));
  const auto add = [&](absl::string_view label, absl::string_view words) {
    absl::StrAppendFormat(&text, "%11s%-12s%s\n", "", label, Printable(words));
  };
  if (!finding.row.empty())
    add("Documented", absl::StrCat("\"", finding.row, "\" in docs/reference/compatibility.md"));
  if (!finding.cure.empty()) add("Removed by", finding.cure);
  add("First at", finding.place);
  if (finding.in_walpost) add("walpost", *finding.in_walpost);
  if (finding.in_live) add("Live", *finding.in_live);
  return text;
}

std::string VerdictOfShadow(const ShadowReport& report) {
  if (!report.gave_up.empty()) return absl::StrCat("Gave up: ", Printable(report.gave_up), ".");
  if (report.ok()) return "Every record that was compared is identical.";
  if (report.findings.empty())
    return "Nothing was compared. Run it for longer with --for, or while the tables change.";
  if (report.unanswered > 0)
    return "The live connector is behind or has stopped. To wait longer for it, pass --wait.";
  const bool has_values = std::ranges::any_of(
      report.findings, [](const ShadowFinding& finding) { return finding.in_walpost.has_value(); });
  return absl::StrCat("The records are not all identical.",
                      has_values ? "" : " To see values, add --show-values.");
}

}  // namespace

Rendering Render(const ShadowReport& report) {
  std::string text = absl::StrCat("Records: ", report.Summary(), ".\n");
  struct Passed {
    const char* member;
    int64_t count;
    const char* words;
  };
  Json::Members passed;
  std::vector<std::string> phrases;
  for (const Passed& each : {Passed{"repeats", report.repeats, "repeats"},
                             {"heartbeats", report.heartbeats, "heartbeats"},
                             {"resent", report.resent, "of snapshots and replays"},
                             {"foreign", report.foreign, "of other producers"},
                             {"outside", report.outside, "from before the start or after the end"},
                             {"overflowed", report.overflowed, "beyond --max-memory"},
                             {"bad_events", report.bad_events, "tolerated bad events"},
                             {"in_flight", report.in_flight, "in flight at the end"}}) {
    passed.emplace_back(each.member, each.count);
    if (each.count > 0) phrases.push_back(absl::StrCat(each.count, " ", each.words));
  }
  if (!phrases.empty())
    absl::StrAppend(&text, "Not compared: ", absl::StrJoin(phrases, ", "), ".\n");
  std::vector<ShadowFinding> sorted = report.findings;
  std::ranges::stable_sort(sorted, std::greater<>(), &ShadowFinding::count);
  std::vector<Json> findings;
  for (const ShadowFinding& finding : sorted) {
    absl::StrAppend(&text, "\n", TextOfShadowFinding(finding));
    findings.push_back(JsonOfShadowFinding(finding));
  }
  absl::StrAppend(&text, "\n", VerdictOfShadow(report), "\n");
  return {.text = std::move(text),
          .json = Json::Object({{"ok", report.ok()},
                                {"identical", report.identical},
                                {"different", report.different},
                                {"only_walpost", report.only_walpost},
                                {"only_live", report.only_live},
                                {"unanswered", report.unanswered},
                                {"held", report.held},
                                {"not_compared", Json::Object(passed)},
                                {"findings", Json::Array(findings)},
                                {"gave_up", NullIfEmpty(report.gave_up)}}),
          .finding = !report.ok()};
}

int ShadowCommand(const ConfigSources& sources, const ShadowArguments& arguments, Format format,
                  const Clock& clock) {
  const CommandScope scope([&] { return InvocationOf(sources); });
  UnstoppedClock own_clock(clock);
  own_clock.PassOnStops(true);
  const absl::StatusOr<std::unique_ptr<Connector>> connector = Connector::Load(sources, own_clock);
  if (!connector.ok()) return ExitForConfig(connector.status());
  const absl::StatusOr<ShadowReport> report = RunShadow(**connector, own_clock, arguments);
  return report.ok() ? Print(Render(*report), format) : ExitFor(report.status());
}

}  // namespace walpost
