
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/log.h"
#include "walpost/base/units.h"
#include "walpost/cli/render.h"

namespace walpost {
namespace {

constexpr std::array<const char*, kRowStates> kStateMeanings = {
    "the relay has passed them, and they are not on their topic",
    "a record with the id has another key, value or headers",
    "on their topic more than once, which at-least-once allows",
    "on the dead-letter topic instead",
    "the relay has yet to send them",
    "Kafka's retention has removed the records of their time",
    "Kafka's compaction keeps only a later record of their key",
    "the config makes no record of them",
    "on their topic once, unchanged"};

constexpr std::array<const char*, kKeyStates> kKeyMeanings = {
    "the row has no record, or its latest is a delete",
    "the key's latest record differs from the row",
    "the key's latest record is of a row that is not there",
    "the config cannot make a record of the row",
    "not judged: it differed each time, while the relay kept writing to it",
    "not judged: the relay has yet to send changes",
    "not judged: which row its latest record belongs to is not known",
    "not judged: it has no record, and retention has removed some",
    "its record is of a table that the connector does not capture",
    "the config does not send the change that it lacks",
    "equal, but for a known difference of Debezium's",
    "equal, but for a newer column or a large value that no record has",
    "the key's latest record equals the row"};

std::string Counted(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string StateLabel(RowState state) {
  return state == RowState::kInFlight ? "in flight"
                                      : absl::StrReplaceAll(NameOf(state), {{"_", "-"}});
}

Json TimeJson(std::optional<int64_t> time_us) {
  return time_us ? Json(FormatUtc(*time_us)) : Json();
}
Json TextsJson(const std::vector<std::string>& texts) {
  return Json::Array({texts.begin(), texts.end()});
}

Json StatesJson(const RowStateCounts& states) {
  Json::Members members;
  for (size_t i = 0; i < kRowStates; ++i)
    members.emplace_back(NameOf(static_cast<RowState>(i)), states.counts[i]);
  return Json::Object(members);
}

void AppendStates(const RowStateCounts& states, std::string& text) {
  for (size_t i = kRowStates; i-- > 0;) {
    if (states.counts[i] == 0) continue;
    absl::StrAppendFormat(&text, "%10d  %-13s  %s\n", states.counts[i],
                          StateLabel(static_cast<RowState>(i)), kStateMeanings[i]);
  }
}

void AppendNotes(const std::vector<std::string>& notes, std::string& text) {
  for (const std::string& note : notes)
    absl::StrAppendFormat(&text, "Note: %s.\n", Printable(note));
}

void AppendDifferences(const std::vector<Difference>& differences, bool with_values,
                       std::string& text) {
  for (const Difference& difference : differences) {
    absl::StrAppendFormat(&text, "%15sdiffers in %s", "", Printable(difference.part));
    if (with_values) {
      absl::StrAppendFormat(&text, ": the row has %s, the record %s", Printable(difference.in_row),
                            Printable(difference.in_record));
    }
    text += "\n";
  }
}

Json DifferencesJson(const std::vector<Difference>& differences, bool with_values) {
  std::vector<Json> items;
  for (const Difference& difference : differences) {
    Json::Members members = {{"part", difference.part}};
    if (with_values)
      members.insert(members.end(), {{"row", difference.in_row}, {"record", difference.in_record}});
    items.push_back(Json::Object(members));
  }
  return Json::Array(items);
}

std::string KeyLabel(KeyState state) { return absl::StrReplaceAll(NameOf(state), {{"_", " "}}); }

Json KeyStatesJson(const KeyStateCounts& states) {
  Json::Members members;
  for (size_t i = 0; i < kKeyStates; ++i)
    members.emplace_back(NameOf(static_cast<KeyState>(i)), states.counts[i]);
  return Json::Object(members);
}

void AppendTableOutcome(const TableVerification& found, const VerifyArguments& arguments,
                        std::string& text) {
  const TableVerification::Repair& repair = found.repair;
  const int64_t findings = found.states.findings();
  if (findings == 0) {
    text += found.states.undecided() == 0
                ? "No key is missing, stale or surplus.\n"
                : absl::StrCat("Nothing wrong was found, but ",
                               Counted(found.states.undecided(), "key"), " could not be judged.\n");
  } else if (arguments.yes) {
    absl::StrAppendFormat(&text, "Fixed %d of %s.\n", repair.done, Counted(findings, "key"));
  } else if (arguments.repair) {
    absl::StrAppendFormat(&text,
                          "Would have the relay send %s again, and would send %s. Nothing was "
                          "sent; to send, add --yes.\n",
                          Counted(repair.rows, "row"), Counted(repair.deletes, "delete"));
  } else if (findings > found.states[KeyState::kUnsendable]) {
    text += "To see what would fix them, run this again with --repair.\n";
  }
}

void AppendTables(const TableVerification& found, const VerifyArguments& arguments,
                  std::string& text) {
  int64_t rows = 0;
  int64_t tables = 0;
  for (const TableVerification::Table& table : found.tables) {
    rows += table.rows;
    tables += table.skipped.empty() ? 1 : 0;
  }
  absl::StrAppendFormat(&text, "Compared %s of %s with %s on %s.\n", Counted(rows, "row"),
                        Counted(tables, "table"), Counted(found.records, "record"),
                        Counted(found.topics, "topic"));
  for (size_t i = kKeyStates; i-- > 0;) {
    if (found.states.counts[i] == 0) continue;
    absl::StrAppendFormat(&text, "%10d  %-13s  %s\n", found.states.counts[i],
                          KeyLabel(static_cast<KeyState>(i)), kKeyMeanings[i]);
  }
  if (!found.keys.empty()) text += "\n";
  for (const KeyFinding& key : found.keys) {
    absl::StrAppendFormat(&text, "%-13s  %s  %s  %s", KeyLabel(key.state),
                          Printable(found.tables[key.table].name), Printable(key.key), key.topic);
    if (key.partition && key.offset)
      absl::StrAppendFormat(&text, ", partition %d, offset %d", *key.partition, *key.offset);
    text += "\n";
    AppendDifferences(key.differences, arguments.show_values, text);
  }
  const int64_t unlisted =
      found.states.findings() + found.states.undecided() - std::ssize(found.keys);
  if (unlisted > 0)
    absl::StrAppendFormat(&text, "and %d more; raise --list to see them\n", unlisted);
  for (const TableVerification::Table& table : found.tables) {
    if (table.skipped.empty()) continue;
    absl::StrAppendFormat(&text, "%s was not compared: %s.\n", Printable(table.name),
                          Printable(table.skipped));
  }
  AppendNotes(found.notes, text);
  AppendTableOutcome(found, arguments, text);
}

void AddTablesJson(const TableVerification& found, const VerifyArguments& arguments,
                   Json::Members& members) {
  const auto unless_empty = [](const std::string& text) {
    return text.empty() ? Json() : Json(text);
  };
  std::vector<Json> tables;
  tables.reserve(found.tables.size());
  for (const TableVerification::Table& table : found.tables) {
    tables.push_back(Json::Object({{"table", table.name},
                                   {"rows", table.rows},
                                   {"counts", KeyStatesJson(table.states)},
                                   {"skipped", unless_empty(table.skipped)}}));
  }
  std::vector<Json> keys;
  keys.reserve(found.keys.size());
  for (const KeyFinding& key : found.keys) {
    keys.push_back(
        Json::Object({{"state", NameOf(key.state)},
                      {"key", key.key},
                      {"table", found.tables[key.table].name},
                      {"topic", unless_empty(key.topic)},
                      {"partition", key.partition},
                      {"offset", key.offset},
                      {"differences", DifferencesJson(key.differences, arguments.show_values)}}));
  }
  const Json plan = Json::Object({{"dry_run", !arguments.yes},
                                  {"rows", found.repair.rows},
                                  {"deletes", found.repair.deletes}});
  members.insert(members.end(), {{"complete", found.states.undecided() == 0},
                                 {"key_counts", KeyStatesJson(found.states)},
                                 {"tables", Json::Array(tables)},
                                 {"keys", Json::Array(keys)},
                                 {"repair", arguments.repair ? plan : Json()}});
}

void AppendVerification(const Verification& found, const VerifyOutcome& outcome,
                        std::string& text) {
  const RowStateCounts& states = found.result.states;
  const TimeRange& range = outcome.range;
  absl::StrAppendFormat(&text, "Compared %s%s%s with %s on %s.\n", Counted(states.total(), "row"),
                        range.since_us ? " since " + FormatUtc(*range.since_us) : "",
                        range.until_us ? " until " + FormatUtc(*range.until_us) : "",
                        Counted(found.result.records, "record"),
                        Counted(found.result.topics, "topic"));
  AppendStates(states, text);
  if (!found.events.empty()) absl::StrAppendFormat(&text, "\n");
  for (const Verification::Event& event : found.events) {
    absl::StrAppendFormat(&text, "%-13s  %s  %s  %s\n", StateLabel(event.state),
                          Printable(event.id), event.time_us ? FormatUtc(*event.time_us) : "-",
                          event.topic.empty() ? "(a bad event)" : event.topic);
    AppendDifferences(event.differences, outcome.arguments.show_values, text);
  }
  const int64_t unlisted = states[RowState::kMissing] + states[RowState::kAltered] +
                           states[RowState::kDuplicated] + states[RowState::kDeadLettered] -
                           std::ssize(found.events);
  if (unlisted > 0)
    absl::StrAppendFormat(&text, "and %d more; raise --list to see them\n", unlisted);
  AppendNotes(found.result.notes, text);
  if (states[RowState::kMissing] > 0 && outcome.arguments.repair) {
    absl::StrAppendFormat(&text, "Resent %d of %s.\n", found.repaired,
                          Counted(states[RowState::kMissing], "missing event"));
  } else if (states[RowState::kMissing] > 0) {
    absl::StrAppendFormat(&text, "To resend the missing events, run this again with --repair.\n");
  } else if (found.ok()) {
    absl::StrAppendFormat(&text, "Nothing is missing or altered.\n");
  }
}

Json VerificationJson(const VerifyOutcome& outcome) {
  const Verification found = outcome.outboxes.value_or(Verification());
  const TableVerification tables = outcome.tables.value_or(TableVerification());
  const TimeRange& range = outcome.range;
  std::vector<Json> events;
  events.reserve(found.events.size());
  for (const Verification::Event& event : found.events) {
    events.push_back(Json::Object(
        {{"state", NameOf(event.state)},
         {"id", event.id},
         {"table", event.table},
         {"topic", event.topic.empty() ? Json() : Json(event.topic)},
         {"time", TimeJson(event.time_us)},
         {"differences", DifferencesJson(event.differences, outcome.arguments.show_values)}}));
  }
  std::vector<std::string> notes = found.result.notes;
  notes.insert(notes.end(), tables.notes.begin(), tables.notes.end());
  notes.insert(notes.end(), outcome.notes.begin(), outcome.notes.end());
  Json::Members members = {{"ok", outcome.ok()},
                           {"since", TimeJson(range.since_us)},
                           {"until", TimeJson(range.until_us)},
                           {"rows", found.result.states.total()},
                           {"counts", StatesJson(found.result.states)},
                           {"repaired", found.repaired + tables.repair.done},
                           {"events", Json::Array(events)},
                           {"notes", TextsJson(notes)}};
  AddTablesJson(tables, outcome.arguments, members);
  return Json::Object(members);
}

void AppendReplay(const ReplayReport& report, bool acted, std::string& text) {
  for (const ReplayReport::Sample& sample : report.samples) {
    absl::StrAppendFormat(
        &text, "%s  %s\n", Printable(sample.id),
        sample.fault.empty() ? sample.topic : Printable("cannot be sent: " + sample.fault));
  }
  if (const int64_t more = report.chosen - std::ssize(report.samples); more > 0)
    absl::StrAppendFormat(&text, "and %d more\n", more);
  for (const auto& [topic, count] : report.topics)
    absl::StrAppendFormat(&text, "%10d  for %s\n", count, topic);
  for (const std::string& id : report.unknown_ids)
    absl::StrAppendFormat(&text, "No event of this choice has the id %s.\n", Printable(id));
  if (report.in_flight > 0) {
    absl::StrAppendFormat(&text, "Left out %s that the relay has yet to send.\n",
                          Counted(report.in_flight, "event"));
  }
  if (acted) {
    absl::StrAppendFormat(&text, "Sent %d of %s.\n", report.sent, Counted(report.chosen, "event"));
  } else {
    absl::StrAppendFormat(&text, "Would send %d of %s. Nothing was sent; to send, add --yes.\n",
                          report.chosen - report.bad, Counted(report.chosen, "event"));
  }
}

Json ReplayJson(const ReplayReport& report, bool ok, bool acted) {
  Json::Members topics(report.topics.begin(), report.topics.end());
  std::vector<Json> samples;
  samples.reserve(report.samples.size());
  for (const ReplayReport::Sample& sample : report.samples) {
    const bool bad = !sample.fault.empty();
    samples.push_back(Json::Object(
        {{"id", sample.id}, {bad ? "error" : "topic", bad ? sample.fault : sample.topic}}));
  }
  return Json::Object({{"ok", ok},
                       {"dry_run", !acted},
                       {"chosen", report.chosen},
                       {"sent", report.sent},
                       {"bad", report.bad},
                       {"in_flight", report.in_flight},
                       {"topics", Json::Object(topics)},
                       {"samples", Json::Array(samples)},
                       {"unknown_ids", TextsJson(report.unknown_ids)}});
}

void AppendPrune(const PruneReport& report, const PruneRequest& request, std::string& text) {
  for (const std::string& partition : report.dropped_partitions)
    absl::StrAppendFormat(&text, "%s the partition %s.\n", request.act ? "Dropped" : "Would drop",
                          Printable(partition));
  absl::StrAppendFormat(&text, "%s %s from before %s.\n", request.act ? "Removed" : "Would remove",
                        Counted(report.removed_rows, "row"), FormatUtc(request.before_us));
  if (report.kept.total() > 0) {
    absl::StrAppendFormat(&text, "%s %s of that age that Kafka has not confirmed:\n",
                          request.act ? "Kept" : "Would keep", Counted(report.kept.total(), "row"));
    AppendStates(report.kept, text);
  }
  AppendNotes(report.notes, text);
  if (!request.act) absl::StrAppendFormat(&text, "Nothing was changed; to act, add --yes.\n");
}

}  // namespace

Rendering Render(const VerifyOutcome& outcome) {
  Rendering rendering = {.json = VerificationJson(outcome), .finding = !outcome.ok()};
  if (outcome.outboxes) AppendVerification(*outcome.outboxes, outcome, rendering.text);
  if (outcome.outboxes && outcome.tables) rendering.text += "\n";
  if (outcome.tables) AppendTables(*outcome.tables, outcome.arguments, rendering.text);
  AppendNotes(outcome.notes, rendering.text);
  return rendering;
}

Rendering Render(const ReplayOutcome& outcome) {
  Rendering rendering = {.json = ReplayJson(outcome.report, outcome.ok, outcome.acted),
                         .finding = !outcome.ok};
  AppendReplay(outcome.report, outcome.acted, rendering.text);
  return rendering;
}

Rendering Render(const PruneOutcome& outcome) {
  const auto& [request, report] = outcome;
  Rendering rendering = {
      .json = Json::Object({{"dry_run", !request.act},
                            {"before", FormatUtc(request.before_us)},
                            {"removed_rows", report.removed_rows},
                            {"dropped_partitions", TextsJson(report.dropped_partitions)},
                            {"kept_rows", report.kept.total()},
                            {"kept", StatesJson(report.kept)},
                            {"notes", TextsJson(report.notes)}})};
  AppendPrune(report, request, rendering.text);
  return rendering;
}

}  // namespace walpost
