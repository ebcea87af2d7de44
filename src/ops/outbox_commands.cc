#include "walpost/ops/outbox_commands.h"

#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/config/kafka_settings.h"

namespace walpost {
namespace {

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

absl::Status CheckReplayTopic(const std::string& topic, const Settings& settings) {
  constexpr size_t kLongestTopic = 249;
  if (topic == settings.kafka.position_topic || topic == settings.dead_letters.topic)
    return absl::InvalidArgumentError(absl::StrCat("--topic: ", topic, " is walpost's own"));
  if (topic.empty() || (IsTopicText(topic) && topic.size() <= kLongestTopic))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--topic: a name has up to 249 letters, digits, '.', '_' and '-'");
}

}  // namespace

absl::StatusOr<VerifyOutcome> RunVerify(Connector& connector, const VerifyArguments& arguments,
                                        const ProgressListener& progress) {
  ASSIGN_OR_RETURN(Outbox outbox, Outbox::Open(connector));
  ASSIGN_OR_RETURN(const TimeRange range, ReadRange(outbox, arguments.since, arguments.until));
  VerifyOutcome outcome = {{range, arguments.most_listed, arguments.repair, progress}};
  ASSIGN_OR_RETURN(outcome.found, Verify(outbox, outcome.request));
  return outcome;
}

absl::StatusOr<ReplayOutcome> RunReplay(Connector& connector, const ReplayArguments& arguments,
                                        const ProgressListener& progress) {
  ASSIGN_OR_RETURN(Outbox outbox, Outbox::Open(connector));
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
  RETURN_IF_ERROR(CheckReplayTopic(arguments.topic, connector.settings));
  ASSIGN_OR_RETURN(const ReplayReport report,
                   Replay(outbox, choice,
                          {.topic = arguments.topic, .rate = arguments.rate, .progress = progress},
                          arguments.yes));
  const bool ok = report.unknown_ids.empty() &&
                  (arguments.yes ? report.sent >= report.chosen : report.bad == 0);
  return ReplayOutcome{report, arguments.yes, ok};
}

absl::StatusOr<PruneOutcome> RunPrune(Connector& connector, const PruneArguments& arguments,
                                      const ProgressListener& progress) {
  ASSIGN_OR_RETURN(Outbox outbox, Outbox::Open(connector));
  ASSIGN_OR_RETURN(const std::optional<int64_t> before_us,
                   outbox.ReadTime("--older-than", arguments.older_than));
  if (!before_us) return absl::InvalidArgumentError("--older-than takes an age, such as 7d");
  const PruneRequest request = {*before_us, static_cast<size_t>(arguments.batch_rows),
                                arguments.yes, progress};
  ASSIGN_OR_RETURN(const PruneReport report, Prune(outbox, request));
  return PruneOutcome{request, report};
}

}  // namespace walpost
