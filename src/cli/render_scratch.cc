#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "walpost/base/log.h"
#include "walpost/base/units.h"
#include "walpost/cli/scratch_commands.h"
#include "walpost/postgres/scratch_sql.h"

namespace walpost {
namespace {

template <typename T>
Json JsonList(const std::vector<T>& items) {
  return Json::Array({items.begin(), items.end()});
}

void AppendEach(std::string& text, absl::string_view lead, const std::vector<std::string>& lines,
                absl::string_view end = "") {
  for (const std::string& line : lines) absl::StrAppend(&text, lead, Printable(line), end, "\n");
}

double ToThousandths(double value) { return std::round(value * 1000) / 1000; }
double SecondsOf(absl::Duration time) { return ToThousandths(absl::ToDoubleSeconds(time)); }
double MillisecondsOf(absl::Duration time) {
  return ToThousandths(absl::ToDoubleMilliseconds(time));
}

PlanRendering RenderScratchPlan(const ScratchPlan& plan, const std::string& load) {
  const ScratchNames& names = plan.names;
  const auto count = [](int number) {
    return number > 0 ? absl::StrCat(number) : std::string("the brokers' default");
  };
  std::string text = absl::StrCat(
      "It creates these, with a new id each run, and removes them at the "
      "end.\n  In the database ",
      Printable(plan.database), " on ", Printable(plan.server), ":\n");
  AppendEach(text, "    ", plan.statements);
  absl::StrAppend(&text, "    the ", plan.failover_slot ? "failover " : "", "slot ",
                  names.sql_name(), ", which holds WAL while it lags\n  In Kafka:\n    the topic ",
                  names.events_topic(), "; partitions: ", count(plan.topic.partitions),
                  "; replicas: ", count(plan.topic.replication_factor), "\n    the topic ",
                  names.position_topic(), "\n", load, " Delivery is ",
                  plan.exactly_once ? "exactly" : "at least", " once, as in the config.\n");
  AppendEach(text, "The publication ", plan.other_publications,
             " is FOR ALL TABLES, so it carries the scratch table too. Whatever reads it must "
             "leave the table out: a PostgreSQL subscription stops at a table that it lacks.");
  AppendEach(text, "Note: ", plan.warnings, ".");
  AppendEach(text, "It cannot run: ", plan.obstacles);
  const auto chosen = [](int number) { return number > 0 ? Json(number) : Json(); };
  return {text, Json::Object({{"server", plan.server},
                              {"database", plan.database},
                              {"table", absl::StrCat(names.sql_name(), ".", kScratchTable)},
                              {"publication", names.sql_name()},
                              {"slot", names.sql_name()},
                              {"failover_slot", plan.failover_slot},
                              {"sql", JsonList(plan.statements)},
                              {"topic", names.events_topic()},
                              {"position_topic", names.position_topic()},
                              {"partitions", chosen(plan.topic.partitions)},
                              {"replicas", chosen(plan.topic.replication_factor)},
                              {"exactly_once", plan.exactly_once},
                              {"acls", ScratchAcls(plan.exactly_once)},
                              {"other_publications", JsonList(plan.other_publications)},
                              {"failover_safe", plan.failover.risks.empty()},
                              {"failover_risks", JsonList(plan.failover.risks)},
                              {"warnings", JsonList(plan.warnings)},
                              {"obstacles", JsonList(plan.obstacles)}})};
}

Json JsonOfRemoval(const Removal& removal) {
  return Json::Object({{"found", JsonList(removal.found)},
                       {"removed", JsonList(removal.removed)},
                       {"left", JsonList(removal.left)},
                       {"unchecked", JsonList(removal.unchecked)},
                       {"running", JsonList(removal.running)}});
}

std::string DescribeRemains(const Removal& removal) {
  std::string text;
  AppendEach(text, "Not removed: ", removal.left);
  AppendEach(text, "Not checked: ", removal.unchecked);
  if (text.empty()) return text;
  return text +
         "A slot that is left holds WAL. When you can, run this again with --cleanup --yes.\n";
}

std::string DescribeOwnRemoval(const Removal& removal) {
  const std::string remains = DescribeRemains(removal);
  return remains.empty() ? "All that it made is removed.\n" : remains;
}

struct TallyRow {
  const char* name;
  EventTally::Kind EventTally::*kind;
  const char* meaning;  // Null for those that are always shown.
};

constexpr TallyRow kTallyRows[] = {
    {"lost", &EventTally::lost, nullptr},
    {"repeated", &EventTally::repeated, nullptr},
    {"reordered", &EventTally::reordered, nullptr},
    {"phantom", &EventTally::phantom, "in Kafka, but not committed"},
    {"overdue", &EventTally::overdue, "not delivered yet"},
    {"erased", &EventTally::erased, "the database confirmed their commit, and then lost it"},
    {"orphaned", &EventTally::orphaned, "in Kafka, but no longer in the database"}};

Json RenderTally(const EventTally& tally, std::string& text) {
  absl::StrAppendFormat(&text, "%-11s %d\n%-11s %d\n", "committed", tally.committed, "delivered",
                        tally.delivered);
  Json::Members members = {{"judged", tally.judged},
                           {"committed", tally.committed},
                           {"delivered", tally.delivered},
                           {"unanswered", tally.unanswered}};
  Json::Members examples;
  for (const TallyRow& row : kTallyRows) {
    const EventTally::Kind& kind = tally.*row.kind;
    members.emplace_back(row.name, kind.count);
    examples.emplace_back(row.name, JsonList(kind.first));
    if (kind.count == 0 && row.meaning != nullptr) continue;
    absl::StrAppendFormat(&text, "%-11s %d", row.name, kind.count);
    if (row.meaning != nullptr) absl::StrAppend(&text, ": ", row.meaning);
    if (kind.count > 0) absl::StrAppend(&text, " (from number ", kind.first.front(), ")");
    text += "\n";
  }
  members.emplace_back("first_numbers", Json::Object(examples));
  return Json::Object(members);
}

Json RenderInterruptions(const DrillOutcome& outcome, std::string& text) {
  std::vector<Json> items;
  if (outcome.interruptions.empty() && outcome.events) text += "There was no interruption.\n";
  for (const DrillOutcome::Interruption& each : outcome.interruptions) {
    absl::StrAppendFormat(&text, "At %.1f s, %s for %.1f s%s.\n", SecondsOf(each.since_start),
                          each.of_writes ? "the database took no writes" : "delivery stopped",
                          SecondsOf(each.length), each.ended ? "" : ", and more");
    items.push_back(Json::Object({{"of", each.of_writes ? "writes" : "delivery"},
                                  {"at_seconds", SecondsOf(each.since_start)},
                                  {"seconds", SecondsOf(each.length)},
                                  {"ended", each.ended}}));
  }
  return Json::Array(items);
}

Json RenderStops(const DrillOutcome& outcome, std::string& text) {
  std::vector<Json> items;
  for (const DrillOutcome::Stop& stop : outcome.stops) {
    const char* remedy = stop.remedy == Remedy::kResumeAtFork ? "resume-at-fork" : "accept-gap";
    absl::StrAppend(&text, "The relay stopped to protect data, and yours would wait for a person: ",
                    Printable(stop.cause), "\n");
    if (stop.remedy)
      absl::StrAppend(&text, "The drill went on as `recover --", remedy, "` does.\n");
    items.push_back(
        Json::Object({{"cause", stop.cause}, {"remedy", stop.remedy ? Json(remedy) : Json()}}));
  }
  return Json::Array(items);
}

Json RenderBacklog(const BenchOutcome::Backlog& backlog, const BenchOutcome& outcome,
                   std::string& text) {
  const DrainFigures& figures = backlog.figures;
  const BenchArguments& arguments = outcome.arguments;
  const double cpu_us = ToThousandths(absl::ToDoubleMicroseconds(backlog.cpu_per_event));
  const double bytes_per_second =
      figures.events_per_second * static_cast<double>(arguments.size_bytes);
  const std::optional<absl::Duration>& drain = backlog.drain_after_an_hour;
  absl::StrAppendFormat(&text,
                        "Backlog     %.0f events/s, %s/s (%d events of %s, %d partitions)\n"
                        "Relay       %.1f us of CPU per event, and %s of memory at most\n"
                        "Bottleneck  %s: %s.\n"
                        "An outage of an hour at %d events/s would %s.\n",
                        figures.events_per_second, FormatSize(bytes_per_second), backlog.events,
                        FormatSize(static_cast<double>(arguments.size_bytes)), outcome.partitions,
                        cpu_us, FormatSize(static_cast<double>(backlog.peak_memory_bytes)),
                        NameOf(backlog.bottleneck.kind), backlog.bottleneck.reason, arguments.rate,
                        drain ? "take " + FormatTimeSpan(*drain) + " to drain"
                              : "never drain, as the relay is no faster than that");
  return Json::Object({{"events", backlog.events},
                       {"events_per_second", std::llround(figures.events_per_second)},
                       {"bytes_per_second", std::llround(bytes_per_second)},
                       {"cpu_us_per_event", cpu_us},
                       {"peak_memory_bytes", backlog.peak_memory_bytes},
                       {"bottleneck", NameOf(backlog.bottleneck.kind)},
                       {"reason", backlog.bottleneck.reason},
                       {"busiest_thread_share", ToThousandths(figures.busiest_thread)},
                       {"window_full_share", ToThousandths(figures.window_full)},
                       {"sender_blocked_share", ToThousandths(figures.sender_blocked)},
                       {"broker_round_trip_ms", MillisecondsOf(figures.broker_round_trip)},
                       {"read_back_per_second", std::llround(figures.read_back_per_second)},
                       {"hour_outage_drain_seconds", drain ? Json(SecondsOf(*drain)) : Json()}});
}

Json RenderSteady(const BenchOutcome::Steady& steady, int64_t rate, std::string& text) {
  absl::StrAppendFormat(&text,
                        "Latency     p50 %.1f ms, p90 %.1f ms, p99 %.1f ms, longest %.1f ms, at "
                        "%.0f events/s\nRelay       %.1f%% of a core\n",
                        MillisecondsOf(steady.p50), MillisecondsOf(steady.p90),
                        MillisecondsOf(steady.p99), MillisecondsOf(steady.longest),
                        steady.events_per_second, 100 * steady.cores);
  if (steady.events_per_second < 0.9 * static_cast<double>(rate))
    absl::StrAppend(&text, "The database did not take ", rate, " events/s from one connection.\n");
  return Json::Object({{"events", steady.events},
                       {"events_per_second", std::llround(steady.events_per_second)},
                       {"cpu_cores", ToThousandths(steady.cores)},
                       {"p50_ms", MillisecondsOf(steady.p50)},
                       {"p90_ms", MillisecondsOf(steady.p90)},
                       {"p99_ms", MillisecondsOf(steady.p99)},
                       {"max_ms", MillisecondsOf(steady.longest)}});
}

}  // namespace

PlanRendering RenderPlan(const ScratchPlan& plan, const DrillArguments& arguments) {
  const std::string length = FormatTimeSpan(arguments.length());
  PlanRendering rendering = RenderScratchPlan(
      plan,
      absl::StrCat("It writes ", arguments.rate, " events of ",
                   FormatSize(static_cast<double>(arguments.size_bytes)), " a second ",
                   arguments.commands.empty() ? "for " + length
                   : arguments.duration ? "until your commands are done, and for at least " + length
                                        : "until your commands are done",
                   "."));
  std::string safety =
      plan.failover.risks.empty() ? "A failover looks safe.\n" : "A failover does not look safe:\n";
  AppendEach(safety, "  - ", plan.failover.risks);
  rendering.text = absl::StrCat(safety, "\n", rendering.text);
  return rendering;
}

PlanRendering RenderPlan(const ScratchPlan& plan, const BenchArguments& arguments) {
  const auto size = static_cast<double>(arguments.size_bytes);
  return RenderScratchPlan(
      plan, absl::StrCat("It writes and relays ", arguments.backlog_events(), " events of ",
                         FormatSize(size), " (",
                         FormatSize(size * static_cast<double>(arguments.backlog_events())),
                         ") as fast as the servers take them, and then ", arguments.rate,
                         " a second for ", FormatTimeSpan(arguments.duration), "."));
}

Rendering Render(const DrillOutcome& outcome, const Json& plan) {
  constexpr std::pair<const char*, const char*> kVerdicts[] = {
      {"kept", "The promise was kept."},
      {"broken", "THE PROMISE WAS BROKEN."},
      {"stopped", "Nothing was lost, but the relay did not get through alone."},
      {"inconclusive", "The drill proves nothing."}};
  const auto [verdict, sentence] = kVerdicts[static_cast<int>(outcome.verdict)];
  std::string text = "\n";
  const Json events = outcome.events ? RenderTally(*outcome.events, text) : Json();
  const Json interruptions = RenderInterruptions(outcome, text);
  const Json stops = RenderStops(outcome, text);
  if (outcome.slot_was_early)
    text += "The slot was acknowledged past events that Kafka had not confirmed.\n";
  if (!outcome.failure.empty())
    absl::StrAppend(&text, "Not finished: ", Printable(outcome.failure), "\n");
  absl::StrAppend(&text, DescribeOwnRemoval(outcome.removal), sentence, "\n");
  std::vector<Json> timeline;
  timeline.reserve(outcome.timeline.size());
  for (const TimelineEntry& entry : outcome.timeline) {
    timeline.push_back(Json::Object({{"at_seconds", SecondsOf(entry.since_start)},
                                     {"time", FormatUtc(entry.time_us)},
                                     {"text", entry.text}}));
  }
  const bool ok = outcome.verdict == DrillOutcome::Verdict::kKept && outcome.removal.left.empty();
  return {.text = std::move(text),
          .json = Json::Object({{"ok", ok},
                                {"verdict", verdict},
                                {"error", outcome.failure.empty() ? Json() : Json(outcome.failure)},
                                {"events", events},
                                {"early_acknowledgement", outcome.slot_was_early},
                                {"interruptions", interruptions},
                                {"stops", stops},
                                {"timeline", Json::Array(timeline)},
                                {"plan", plan},
                                {"cleanup", JsonOfRemoval(outcome.removal)}}),
          .finding = !ok};
}

Rendering Render(const BenchOutcome& outcome, const Json& plan) {
  std::string text = "\n";
  const Json backlog = outcome.backlog ? RenderBacklog(*outcome.backlog, outcome, text) : Json();
  const Json steady =
      outcome.steady ? RenderSteady(*outcome.steady, outcome.arguments.rate, text) : Json();
  if (!outcome.failure.empty())
    absl::StrAppend(&text, "Not finished: ", Printable(outcome.failure), "\n");
  const bool ok = outcome.failure.empty() && outcome.removal.left.empty();
  return {.text = text + DescribeOwnRemoval(outcome.removal),
          .json = Json::Object({{"ok", ok},
                                {"error", outcome.failure.empty() ? Json() : Json(outcome.failure)},
                                {"size_bytes", outcome.arguments.size_bytes},
                                {"rate", outcome.arguments.rate},
                                {"backlog", backlog},
                                {"steady", steady},
                                {"plan", plan},
                                {"cleanup", JsonOfRemoval(outcome.removal)}}),
          .finding = !ok};
}

Rendering RenderCleanUp(const Removal& removal) {
  std::string text;
  AppendEach(text, "Would remove the ", removal.found);
  AppendEach(text, "Removed the ", removal.removed);
  if (!removal.found.empty()) text += "To do it, add --yes.\n";
  text += DescribeRemains(removal);
  const bool ok = removal.found.empty() && removal.left.empty() && removal.unchecked.empty();
  if (text.empty()) text = "Nothing is left of earlier runs.\n";
  AppendEach(text, "The run ", removal.running, " is going on, and is left alone.");
  return {.text = std::move(text),
          .json = Json::Object({{"ok", ok}, {"cleanup", JsonOfRemoval(removal)}}),
          .finding = !ok};
}

std::string DescribeTimelineEntry(const TimelineEntry& entry) {
  return absl::StrFormat(
      "%s %7.1f s  %s\n",
      absl::FormatTime("%H:%M:%S", absl::FromUnixMicros(entry.time_us), absl::LocalTimeZone()),
      SecondsOf(entry.since_start), Printable(entry.text));
}

}  // namespace walpost
