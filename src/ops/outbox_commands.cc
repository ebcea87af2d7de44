#include "walpost/ops/outbox_commands.h"

#include <functional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/json.h"
#include "walpost/base/log.h"
#include "walpost/config/kafka_settings.h"
#include "walpost/ops/commands.h"
#include "walpost/ops/connector.h"
#include "walpost/ops/progress_bar.h"
#include "walpost/outbox/prune.h"
#include "walpost/outbox/replay.h"
#include "walpost/outbox/verify.h"

namespace walpost {
namespace {

constexpr std::array<const char*, kFates> kFateMeanings = {
    "the relay has passed them, and they are not on their topic",
    "a record with the id has another key, value or headers",
    "on their topic more than once, which at-least-once allows",
    "on the dead-letter topic instead",
    "the relay has yet to send them",
    "Kafka's retention has removed the records of their time",
    "Kafka's compaction keeps only a later record of their key",
    "the config makes no record of them",
    "on their topic once, unchanged"};

// `work` says whether all is well.
int WithOutbox(const ConfigSources& sources, const Clock& clock,
               absl::FunctionRef<absl::StatusOr<bool>(Outbox&)> work) {
  const absl::StatusOr<std::unique_ptr<Connector>> loaded = Connector::Load(sources, clock);
  if (!loaded.ok()) return ExitForConfig(loaded.status());
  Connector& connector = **loaded;
  absl::StatusOr<Outbox> outbox =
      Outbox::Open(connector.parts(), *connector.source, *connector.sink);
  const absl::StatusOr<bool> well = outbox.ok() ? work(*outbox) : outbox.status();
  if (!well.ok()) return ExitFor(well.status());
  return *well ? kExitSuccess : kExitFailure;
}

absl::StatusOr<TimeRange> ReadRange(Outbox& outbox, const std::string& since,
                                    const std::string& until) {
  TimeRange range;
  ASSIGN_OR_RETURN(range.since_us, outbox.ReadTime("--since", since));
  ASSIGN_OR_RETURN(range.until_us, outbox.ReadTime("--until", until));
  if (!range.since_us || !range.until_us || range.since_us < range.until_us) return range;
  return absl::InvalidArgumentError(absl::StrCat("--since is ", FormatUtc(*range.since_us),
                                                 ", which is not before --until, ",
                                                 FormatUtc(*range.until_us)));
}

std::string Counted(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string FateLabel(Fate fate) {
  return fate == Fate::kInFlight ? "in flight" : absl::StrReplaceAll(NameOf(fate), {{"_", "-"}});
}

Json TimeJson(std::optional<int64_t> time_us) {
  return time_us ? Json(FormatUtc(*time_us)) : Json();
}
Json TextsJson(const std::vector<std::string>& texts) {
  return Json::Array({texts.begin(), texts.end()});
}

Json FatesJson(const FateCounts& fates) {
  Json::Members members;
  for (size_t i = 0; i < kFates; ++i)
    members.emplace_back(NameOf(static_cast<Fate>(i)), fates.counts[i]);
  return Json::Object(members);
}

void PrintFates(const FateCounts& fates) {
  for (size_t i = kFates; i-- > 0;) {
    if (fates.counts[i] == 0) continue;
    absl::PrintF("%10d  %-13s  %s\n", fates.counts[i], FateLabel(static_cast<Fate>(i)),
                 kFateMeanings[i]);
  }
}

void PrintNotes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) absl::PrintF("Note: %s.\n", Printable(note));
}

void PrintVerification(const Verification& found, const VerifyRequest& request) {
  const FateCounts& fates = found.result.fates;
  const TimeRange& range = request.range;
  absl::PrintF("Compared %s%s%s with %s on %s.\n", Counted(fates.total(), "row"),
               range.since_us ? " since " + FormatUtc(*range.since_us) : "",
               range.until_us ? " until " + FormatUtc(*range.until_us) : "",
               Counted(found.result.records, "record"), Counted(found.result.topics, "topic"));
  PrintFates(fates);
  if (!found.events.empty()) absl::PrintF("\n");
  for (const Verification::Event& event : found.events) {
    absl::PrintF("%-13s  %s  %s  %s\n", FateLabel(event.fate), Printable(event.id),
                 event.time_us ? FormatUtc(*event.time_us) : "-",
                 event.topic.empty() ? "(a bad event)" : event.topic);
  }
  const int64_t unlisted = fates[Fate::kMissing] + fates[Fate::kAltered] +
                           fates[Fate::kDuplicated] + fates[Fate::kDeadLettered] -
                           std::ssize(found.events);
  if (unlisted > 0) absl::PrintF("and %d more; raise --list to see them\n", unlisted);
  PrintNotes(found.result.notes);
  if (fates[Fate::kMissing] > 0 && request.repair) {
    absl::PrintF("Resent %d of %s.\n", found.repaired,
                 Counted(fates[Fate::kMissing], "missing event"));
  } else if (fates[Fate::kMissing] > 0) {
    absl::PrintF("To resend the missing events, run this again with --repair.\n");
  } else if (found.ok()) {
    absl::PrintF("Nothing is missing or altered.\n");
  }
}

Json VerificationJson(const Verification& found, const TimeRange& range) {
  std::vector<Json> events;
  events.reserve(found.events.size());
  for (const Verification::Event& event : found.events) {
    events.push_back(Json::Object({{"state", NameOf(event.fate)},
                                   {"id", event.id},
                                   {"table", event.table},
                                   {"topic", event.topic.empty() ? Json() : Json(event.topic)},
                                   {"time", TimeJson(event.time_us)}}));
  }
  return Json::Object({{"ok", found.ok()},
                       {"since", TimeJson(range.since_us)},
                       {"until", TimeJson(range.until_us)},
                       {"rows", found.result.fates.total()},
                       {"counts", FatesJson(found.result.fates)},
                       {"repaired", found.repaired},
                       {"events", Json::Array(events)},
                       {"notes", TextsJson(found.result.notes)}});
}

void PrintReplay(const ReplayReport& report, bool acted) {
  for (const ReplayReport::Sample& sample : report.samples) {
    absl::PrintF(
        "%s  %s\n", Printable(sample.id),
        sample.fault.empty() ? sample.topic : Printable("cannot be sent: " + sample.fault));
  }
  if (const int64_t more = report.chosen - std::ssize(report.samples); more > 0)
    absl::PrintF("and %d more\n", more);
  for (const auto& [topic, count] : report.topics) absl::PrintF("%10d  for %s\n", count, topic);
  for (const std::string& id : report.unknown_ids)
    absl::PrintF("No event of this choice has the id %s.\n", Printable(id));
  if (report.in_flight > 0) {
    absl::PrintF("Left out %s that the relay has yet to send.\n",
                 Counted(report.in_flight, "event"));
  }
  if (acted) {
    absl::PrintF("Sent %d of %s.\n", report.sent, Counted(report.chosen, "event"));
  } else {
    absl::PrintF("Would send %d of %s. Nothing was sent; to send, add --yes.\n",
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

absl::Status CheckReplayTopic(const std::string& topic, const Settings& settings) {
  constexpr size_t kLongestTopic = 249;
  if (topic == settings.kafka.position_topic || topic == settings.dead_letters.topic)
    return absl::InvalidArgumentError(absl::StrCat("--topic: ", topic, " is walpost's own"));
  if (topic.empty() || (IsTopicText(topic) && topic.size() <= kLongestTopic))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--topic: a name has up to 249 letters, digits, '.', '_' and '-'");
}

void PrintPrune(const PruneReport& report, const PruneRequest& request) {
  for (const std::string& partition : report.dropped_partitions)
    absl::PrintF("%s the partition %s.\n", request.act ? "Dropped" : "Would drop",
                 Printable(partition));
  absl::PrintF("%s %s from before %s.\n", request.act ? "Removed" : "Would remove",
               Counted(report.removed_rows, "row"), FormatUtc(request.before_us));
  if (report.kept.total() > 0) {
    absl::PrintF("%s %s of that age that Kafka has not confirmed:\n",
                 request.act ? "Kept" : "Would keep", Counted(report.kept.total(), "row"));
    PrintFates(report.kept);
  }
  PrintNotes(report.notes);
  if (!request.act) absl::PrintF("Nothing was changed; to act, add --yes.\n");
}

}  // namespace

int VerifyCommand(const ConfigSources& sources, const VerifyArguments& arguments,
                  const Clock& clock) {
  return WithOutbox(sources, clock, [&](Outbox& outbox) -> absl::StatusOr<bool> {
    ProgressBar bar(clock);
    ASSIGN_OR_RETURN(const TimeRange range, ReadRange(outbox, arguments.since, arguments.until));
    const VerifyRequest request = {range, arguments.most_listed, arguments.repair, std::ref(bar)};
    ASSIGN_OR_RETURN(const Verification found, Verify(outbox, request));
    if (arguments.json) {
      absl::PrintF("%s\n", VerificationJson(found, range).text());
    } else {
      PrintVerification(found, request);
    }
    return found.ok();
  });
}

int ReplayCommand(const ConfigSources& sources, const ReplayArguments& arguments,
                  const Clock& clock) {
  return WithOutbox(sources, clock, [&](Outbox& outbox) -> absl::StatusOr<bool> {
    ProgressBar bar(clock);
    ASSIGN_OR_RETURN(const TimeRange range, ReadRange(outbox, arguments.since, arguments.until));
    const EventChoice choice = {arguments.ids,   arguments.keys,
                                arguments.types, arguments.aggregate_types,
                                range,           arguments.dead_letters};
    if (choice.ids.empty() && choice.keys.empty() && choice.types.empty() &&
        choice.aggregate_types.empty() && !range.since_us && !range.until_us &&
        !choice.dead_letters) {
      return absl::InvalidArgumentError(
          "choose the events with --id, --key, --type, --aggregate-type, --since, --until or "
          "--dead-letters");
    }
    RETURN_IF_ERROR(CheckReplayTopic(arguments.topic, outbox.parts.settings));
    ASSIGN_OR_RETURN(
        const ReplayReport report,
        Replay(outbox, choice,
               {.topic = arguments.topic, .rate = arguments.rate, .progress = std::ref(bar)},
               arguments.yes));
    const bool ok = report.unknown_ids.empty() &&
                    (arguments.yes ? report.sent >= report.chosen : report.bad == 0);
    if (arguments.json) {
      absl::PrintF("%s\n", ReplayJson(report, ok, arguments.yes).text());
    } else {
      PrintReplay(report, arguments.yes);
    }
    return ok;
  });
}

int PruneCommand(const ConfigSources& sources, const PruneArguments& arguments,
                 const Clock& clock) {
  return WithOutbox(sources, clock, [&](Outbox& outbox) -> absl::StatusOr<bool> {
    ProgressBar bar(clock);
    ASSIGN_OR_RETURN(const std::optional<int64_t> before_us,
                     outbox.ReadTime("--older-than", arguments.older_than));
    if (!before_us) return absl::InvalidArgumentError("--older-than takes an age, such as 7d");
    const PruneRequest request = {*before_us, static_cast<size_t>(arguments.batch_rows),
                                  arguments.yes, std::ref(bar)};
    ASSIGN_OR_RETURN(const PruneReport report, Prune(outbox, request));
    if (!arguments.json) {
      PrintPrune(report, request);
      return true;
    }
    const Json json = Json::Object({{"dry_run", !request.act},
                                    {"before", FormatUtc(request.before_us)},
                                    {"removed_rows", report.removed_rows},
                                    {"dropped_partitions", TextsJson(report.dropped_partitions)},
                                    {"kept_rows", report.kept.total()},
                                    {"kept", FatesJson(report.kept)},
                                    {"notes", TextsJson(report.notes)}});
    absl::PrintF("%s\n", json.text());
    return true;
  });
}

}  // namespace walpost
