#include "walpost/ops/outbox_commands.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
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

struct ChosenTables {
  std::vector<const PlannedTable*> outboxes;
  std::vector<const PlannedTable*> plain;
};

absl::StatusOr<ChosenTables> ChooseVerifiedTables(const Outbox& outbox,
                                                  const std::vector<std::string>& names) {
  const auto is_named = [](const PlannedTable& table, absl::string_view name) {
    name = absl::StripAsciiWhitespace(name);
    return absl::EqualsIgnoreCase(table.name(), name) ||
           absl::EqualsIgnoreCase(table.table.name, name);
  };
  for (const std::string& name : names) {
    if (std::ranges::none_of(outbox.tables(),
                             [&](const auto& table) { return is_named(table, name); }))
      return absl::InvalidArgumentError(
          absl::StrCat("--table: the connector captures no table ", name));
  }
  const auto is_unwanted = [&](const PlannedTable* table) {
    return !names.empty() &&
           std::ranges::none_of(names, [&](const auto& name) { return is_named(*table, name); });
  };
  ChosenTables chosen = {{}, outbox.PlainTables()};
  for (const PlannedTable& table : outbox.tables()) {
    if (table.plan->is_outbox && !is_unwanted(&table)) chosen.outboxes.push_back(&table);
  }
  std::erase_if(chosen.plain, is_unwanted);
  return chosen;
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
  connector.registries->Allow(arguments.repair ? RegistryUse::kRegister : RegistryUse::kPreview);
  ASSIGN_OR_RETURN(Outbox outbox, Outbox::Open(connector));
  ASSIGN_OR_RETURN(const TimeRange range, ReadRange(outbox, arguments.since, arguments.until));
  ASSIGN_OR_RETURN(const ChosenTables chosen, ChooseVerifiedTables(outbox, arguments.tables));
  ASSIGN_OR_RETURN(const std::unique_ptr<ExpectedRecords> expected,
                   ExpectedRecords::Create(connector, outbox.tables()));
  VerifyOutcome outcome = {arguments, range, std::nullopt, std::nullopt, {}};
  const bool has_range = range.since_us || range.until_us;
  if (has_range && !chosen.plain.empty()) {
    constexpr char kNoRange[] =
        "--since and --until choose among outbox events, and a plain table is compared as a whole";
    if (chosen.outboxes.empty()) return absl::InvalidArgumentError(kNoRange);
    outcome.notes.push_back(absl::StrCat("the plain tables were left out: ", kNoRange));
  }
  if (!chosen.outboxes.empty() || chosen.plain.empty()) {
    ASSIGN_OR_RETURN(outcome.outboxes, Verify(outbox, *expected,
                                              {range, arguments.most_listed, arguments.repair,
                                               progress, arguments.show_values, chosen.outboxes}));
  }
  if (has_range || chosen.plain.empty()) return outcome;
  ASSIGN_OR_RETURN(TableVerification found,
                   VerifyTables(outbox, *expected,
                                {chosen.plain, arguments.most_listed, arguments.show_values,
                                 arguments.repair, arguments.repair && arguments.yes, progress}));
  if (!outcome.outboxes && found.topics == 0) {
    return absl::InvalidArgumentError(absl::StrCat("cannot verify ", found.tables.front().name,
                                                   ": ", found.tables.front().skipped));
  }
  outcome.tables = std::move(found);
  return outcome;
}

absl::StatusOr<ReplayOutcome> RunReplay(Connector& connector, const ReplayArguments& arguments,
                                        const ProgressListener& progress) {
  connector.registries->Allow(arguments.yes ? RegistryUse::kRegister : RegistryUse::kPreview);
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
