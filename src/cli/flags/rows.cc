// The flags of the commands that compare, resend or remove a table's rows.
#include <memory>
#include <string>
#include <vector>

#include "flags.h"

namespace walpost {
namespace {

void AddTimeRange(CLI::App& command, std::string& since, std::string& until) {
  command
      .add_option("--since", since,
                  "Only rows from this time on: an age such as 2h, or 2025-06-30T14:00:00Z")
      ->type_name("TIME");
  command.add_option("--until", until, "Only rows from before this time")->type_name("TIME");
}

}  // namespace

Action DefineVerify(CLI::App& command) {
  auto sources = AddConnector(command);
  auto arguments = std::make_shared<VerifyArguments>();
  AddTimeRange(command, arguments->since, arguments->until);
  command.add_option("--table", arguments->tables, "Only this table; repeatable")
      ->type_name("TABLE")
      ->allow_extra_args(false);
  command.add_flag("--show-values", arguments->show_values, "Show the values that differ");
  CLI::Option* repair =
      command.add_flag("--repair", arguments->repair,
                       "Resend an outbox's missing events; plan a plain table's repair");
  command.add_flag("--yes", arguments->yes, "Carry out that plan")->needs(repair);
  command.add_option("--list", arguments->most_listed, "The most ids or keys to list of each kind")
      ->type_name("COUNT")
      ->capture_default_str()
      ->check(CLI::Range(0, 1'000'000).description(""));
  auto format = std::make_shared<Format>();
  AddJsonFlag(command, *format, "Report as JSON");
  return [=](const Clock& clock) { return VerifyCommand(*sources, *arguments, *format, clock); };
}

Action DefineReplay(CLI::App& command) {
  auto sources = AddConnector(command);
  auto arguments = std::make_shared<ReplayArguments>();
  const auto add = [&](const char* flag, std::vector<std::string>& values, const char* type,
                       const char* description) {
    command.add_option(flag, values, description)->type_name(type)->allow_extra_args(false);
  };
  add("--id", arguments->ids, "ID", "An event's id; repeatable");
  add("--key", arguments->keys, "KEY", "A value of the key column; repeatable");
  add("--type", arguments->types, "TYPE", "An event type; repeatable");
  add("--aggregate-type", arguments->aggregate_types, "TYPE",
      "A value of the routing column; repeatable");
  AddTimeRange(command, arguments->since, arguments->until);
  command.add_flag("--dead-letters", arguments->dead_letters,
                   "Choose among the dead letters instead of the rows");
  command.add_option("--topic", arguments->topic, "Send to this topic instead of each event's own")
      ->type_name("TOPIC");
  command.add_option("--rate", arguments->rate, "The most events a second; 0 for no limit")
      ->type_name("COUNT")
      ->capture_default_str()
      ->check(CLI::Range(0, 100'000'000).description(""));
  command.add_flag("--yes", arguments->yes, "Send; without this, only show what would be sent");
  auto format = std::make_shared<Format>();
  AddJsonFlag(command, *format, "Report as JSON");
  return [=](const Clock& clock) { return ReplayCommand(*sources, *arguments, *format, clock); };
}

Action DefineBackfill(CLI::App& command) {
  auto options = AddConnectorOrName(command, CommandRequest::Verb::kBackfill);
  BackfillArguments* arguments = &options->request.backfill;
  CLI::Option* tables =
      command.add_option("TABLE", arguments->tables,
                         "A captured table, as SCHEMA.TABLE. With none, backfills are listed");
  command.add_option("--where", arguments->where, "Only the rows that meet this SQL condition")
      ->type_name("SQL")
      ->needs(tables);
  command
      .add_option_function<int64_t>(
          "--rate", [arguments](int64_t rate) { arguments->rate = rate; },
          "The most rows a second; 0 for no limit. With --resume, a new limit")
      ->type_name("COUNT")
      ->check(CLI::Range(int64_t{0}, kHighestBackfillRate).description(""));
  command.add_flag("--yes", arguments->yes, "Start it; without this, only show what would be sent");
  command.add_flag("--no-wait", arguments->no_wait, "Return once it has started");
  CLI::App* choices = command.add_option_group("Choices", "For backfills that have started");
  const auto add = [&](const char* flag, BackfillRequest::Action action, const char* description) {
    choices
        ->add_flag_callback(
            flag, [arguments, action] { arguments->action = action; }, description)
        ->excludes(tables);
  };
  add("--pause", BackfillRequest::Action::kPause, "Pause them");
  add("--resume", BackfillRequest::Action::kResume, "Let them go on");
  add("--cancel", BackfillRequest::Action::kCancel, "End them");
  choices->require_option(0, 1);
  command.add_option("--id", options->request.id, "Only this backfill")
      ->type_name("ID")
      ->excludes(tables);
  AddJsonFlag(command, options->output.format, "Report as JSON");
  return [=](const Clock& clock) { return IncidentCommand(*options, clock); };
}

Action DefinePrune(CLI::App& command) {
  auto sources = AddConnector(command);
  auto arguments = std::make_shared<PruneArguments>();
  command.add_option("--older-than", arguments->older_than, "An age, such as 12h or 7d")
      ->type_name("AGE")
      ->required();
  command.add_option("--batch-size", arguments->batch_rows, "Rows to delete in one transaction")
      ->type_name("COUNT")
      ->capture_default_str()
      ->check(CLI::Range(1, 100'000).description(""));
  command.add_flag("--yes", arguments->yes, "Act; without this, only show what would be removed");
  auto format = std::make_shared<Format>();
  AddJsonFlag(command, *format, "Report as JSON");
  return [=](const Clock& clock) { return PruneCommand(*sources, *arguments, *format, clock); };
}

}  // namespace walpost
