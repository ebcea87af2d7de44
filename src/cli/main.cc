// The command line. CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/log.h"
#include "walpost/base/units.h"
#include "walpost/cli/commands.h"
#include "walpost/cli/manual.h"
#include "walpost/cli/process_clock.h"

namespace walpost {
namespace {

// Runs a command once its arguments are parsed. It owns the variables that they are parsed into.
using Action = std::function<int(const Clock&)>;

constexpr char kConnectorHelp[] = "A Debezium connector file: JSON, .properties or Strimzi YAML";

std::shared_ptr<ConfigSources> AddConfigOptions(CLI::App& command) {
  auto sources = std::make_shared<ConfigSources>();
  command
      .add_option("--worker", sources->worker_path,
                  "A Connect worker's properties: brokers, converters, security, providers")
      ->type_name("FILE");
  command
      .add_option("--bootstrap-servers", sources->bootstrap_servers,
                  "The Kafka brokers, as host:port,...")
      ->type_name("LIST");
  command.add_option("--set", sources->overrides, "Override a key of the connector; repeatable")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_flag_callback(
      "--verbose", [] { SetLogLevel(LogLevel::kDebug); },
      "Log the Kafka client's own messages too");
  return sources;
}

// For a command about one connector.
std::shared_ptr<ConfigSources> AddConnector(CLI::App& command) {
  auto sources = AddConfigOptions(command);
  command.add_option("CONNECTOR", sources->connector_path, kConnectorHelp)->required();
  return sources;
}

void AddJsonFlag(CLI::App& command, Format& format, const char* description) {
  command.add_flag_function(
      "--json", [&format](int64_t count) { format = count > 0 ? Format::kJson : Format::kText; },
      description);
}

Action DefineRun(CLI::App& command) {
  auto sources = AddConfigOptions(command);
  auto options = std::make_shared<RunOptions>();
  command.add_option("CONNECTOR", options->connector_paths,
                     absl::StrCat(kConnectorHelp, ". With none, the REST API registers them"));
  const auto add = [&](const char* flag, auto& value, const char* type, const std::string& help) {
    return command.add_option(flag, value, help)->type_name(type)->allow_extra_args(false);
  };
  add("--listen", options->listen, "HOST:PORT",
      absl::StrCat("For metrics, health, the page and the REST API; by default ", kDefaultListen))
      ->envname("WALPOST_LISTEN");
  add("--state-dir", options->state_directory, "DIR",
      "Where registered connectors are kept; with no CONNECTOR, ~/.local/state/walpost")
      ->envname("WALPOST_STATE_DIR");
  add("--token-file", options->token_path, "FILE",
      "The token that changes over the REST API need; or set WALPOST_TOKEN")
      ->envname("WALPOST_TOKEN_FILE");
  add("--allow-path", options->allowed_paths, "DIR",
      "Let providers in registered configs read below this; repeatable");
  add("--allow-env", options->allowed_variables, "REGEX",
      "Let registered configs read the variables that match; repeatable");
  add("--allow-secret", options->allowed_secrets, "REGEX",
      "Let registered configs read the secrets whose ALIAS:PATH matches; repeatable");
  add("--allow-identity", options->identity_hosts, "REGEX",
      "Let registered configs log in as walpost itself at the hosts that match; repeatable");
  add("--allow-host", options->host_names, "NAME",
      "Answer on loopback to this host name too; repeatable");
  add("--log-format", options->log_format, "FORMAT", "How log lines are written")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case))
      ->envname("WALPOST_LOG_FORMAT");
  command.add_flag("--debezium-metrics", options->debezium_metrics,
                   "Export Debezium's debezium_metrics_* names too");
  return [=](const Clock& clock) { return RunCommand(*options, *sources, clock); };
}

Action DefineCheck(CLI::App& command) {
  auto sources = AddConnector(command);
  auto format = std::make_shared<Format>();
  command.add_flag("--offline", sources->offline, "Judge the file alone, with no server or secret");
  AddJsonFlag(command, *format, "Report as JSON, with the effective config");
  auto payload = std::make_shared<bool>();
  command.add_flag("--show-payload", *payload, "Show the value of previewed records");
  return [=](const Clock& clock) { return CheckCommand(*sources, *format, *payload, clock); };
}

Action DefineSkip(CLI::App& command) {
  auto sources = AddConnector(command);
  auto id = std::make_shared<std::string>();
  command.add_option("--id", *id, "The event's id, as the log gives it")->required();
  return [=](const Clock& clock) { return SkipCommand(*sources, *id, clock); };
}

Action DefineDecide(CLI::App& command) {
  auto sources = AddConnector(command);
  auto table = std::make_shared<std::string>();
  auto send_as = std::make_shared<std::string>();
  command.add_option("--table", *table, "The table, as the log gives it")
      ->type_name("NAME")
      ->required();
  CLI::App* choices = command.add_option_group("Choices");
  choices->add_option("--send-as", *send_as, "Send its changes as those of this captured table")
      ->type_name("NAME")
      ->check([](const std::string& name) { return name.empty() ? "must name a table" : ""; });
  choices->add_flag("--leave-out")->description("Never send its changes");
  choices->require_option(1);
  return [=](const Clock& clock) { return DecideCommand(*sources, *table, *send_as, clock); };
}

Action DefineRecover(CLI::App& command) {
  auto sources = AddConnector(command);
  auto chosen = std::make_shared<std::optional<Remedy>>();
  CLI::App* choices = command.add_option_group("Choices", "With none, nothing is changed");
  const auto add = [&](const char* flag, Remedy remedy, const char* description) {
    choices->add_flag_callback(
        flag, [chosen, remedy] { *chosen = remedy; }, description);
  };
  add("--snapshot", Remedy::kSnapshot, "Send the tables' rows again, then stream");
  add("--resume-at-fork", Remedy::kResumeAtFork, "Stream from where the timelines part");
  add("--accept-gap", Remedy::kAcceptGap, "Stream on, and give up the events in the gap");
  choices->require_option(0, 1);
  return [=](const Clock& clock) { return RecoverCommand(*sources, *chosen, clock); };
}

template <typename Target>
CLI::Option* AddSize(CLI::App& command, const char* name, Target& target, const char* description) {
  const auto read = [&target, name](const std::string& text) {
    const std::optional<int64_t> bytes = ParseSize(text);
    if (!bytes) throw CLI::ValidationError(name, "must be a size, such as 500MB or 1.5GB");
    target = *bytes;
  };
  return command.add_option_function<std::string>(name, read, description)->type_name("SIZE");
}

template <typename Target>
CLI::Option* AddDuration(CLI::App& command, const char* name, Target& target,
                         const char* description, absl::Duration least = absl::ZeroDuration()) {
  const auto read = [&target, name, least](const std::string& text) {
    const std::optional<absl::Duration> duration = ParseDuration(text);
    if (!duration) throw CLI::ValidationError(name, "must be a duration, such as 30s, 15m or 2d");
    if (*duration < least)
      throw CLI::ValidationError(name, "must be at least " + absl::FormatDuration(least));
    target = *duration;
  };
  return command.add_option_function<std::string>(name, read, description)->type_name("DURATION");
}

void AddWatchOptions(CLI::App& command, WatchOptions& options) {
  command.add_flag("--watch", options.repeat, "Report again and again, until interrupted");
  AddJsonFlag(command, options.format, "Report as JSON, one line each time");
  AddDuration(command, "--interval", options.interval, "The time between readings; 1s by default",
              absl::Milliseconds(100));
}

Action DefineStatus(CLI::App& command) {
  auto sources = AddConnector(command);
  auto options = std::make_shared<WatchOptions>();
  AddWatchOptions(command, *options);
  return [=](const Clock& clock) { return StatusCommand(*sources, *options, clock); };
}

Action DefineSlots(CLI::App& command) {
  auto options = std::make_shared<SlotsOptions>();
  SlotLimits& limits = options->limits;
  command.add_option("--dsn", options->dsn, "The server, as a URI or as libpq's key=value pairs")
      ->type_name("DSN")
      ->envname("WALPOST_DSN")
      ->required();
  command.add_option("--slot", options->slot, "Only this slot")->type_name("NAME");
  AddWatchOptions(command, options->watch);
  const std::vector<CLI::Option*> for_reports = {
      command.get_option("--watch"),
      command.get_option("--json"),
      AddSize(command, "--max-lag", limits.max_lag_bytes, "Exit with 1 if a slot lags by more"),
      AddSize(command, "--max-retained", limits.max_retained_bytes,
              "Exit with 1 if a slot retains more WAL"),
      AddSize(command, "--min-headroom", limits.min_headroom_bytes,
              "Exit with 1 if less WAL than this would invalidate a slot"),
      AddDuration(command, "--min-time-left", limits.min_time_left,
                  "Exit with 1 if a slot will be invalidated sooner"),
      AddDuration(command, "--abandoned-after", limits.abandoned_after,
                  "How long an unused slot may idle; 1h by default")};
  CLI::Option* listen =
      command.add_option("--listen", options->listen, "Serve Prometheus metrics instead")
          ->type_name("HOST:PORT");
  for (CLI::Option* option : for_reports) listen->excludes(option);
  return [=](const Clock& clock) { return SlotsCommand(*options, clock); };
}

Action DefineDrop(CLI::App& command) {
  auto sources = AddConnector(command);
  auto confirmed = std::make_shared<bool>();
  command.add_flag("--yes", *confirmed, "Do not ask for confirmation");
  return [=](const Clock& clock) { return DropCommand(*sources, *confirmed, clock); };
}

// A command's subcommands are its groups of options.
void CollectHelp(const CLI::App& command, CommandHelp& help) {
  for (const CLI::Option* option : command.get_options()) {
    if (option == command.get_help_ptr()) continue;
    std::string value = option->get_items_expected_max() == 0 ? "" : option->get_type_name();
    if (const size_t choices = value.find('{'); choices != std::string::npos)
      value = absl::StrReplaceAll(value.substr(choices + 1), {{",", "|"}, {"}", ""}});
    (option->nonpositional() ? help.options : help.positionals)
        .push_back({option->get_name(), value == "TEXT" && !option->nonpositional() ? "" : value,
                    option->get_description(), option->get_envname(), option->get_required(),
                    option->get_expected_max() > 1});
  }
  for (const CLI::App* group : command.get_subcommands(/*filter=*/{})) CollectHelp(*group, help);
}

int PrintHelp(const CLI::App& app, std::string (*format)(const std::vector<CommandHelp>&)) {
  std::vector<CommandHelp> commands;
  for (const CLI::App* command : app.get_subcommands(/*filter=*/{}))
    CollectHelp(*command, commands.emplace_back(
                              CommandHelp{command->get_name(), command->get_description()}));
  return std::fputs(format(commands).c_str(), stdout) < 0 ? kExitFailure : kExitSuccess;
}

Action DefineCompletion(CLI::App& command) {
  static const std::map<std::string, decltype(&BashCompletion)> kShells = {
      {"bash", BashCompletion}, {"zsh", ZshCompletion}, {"fish", FishCompletion}};
  auto shell = std::make_shared<std::string>();
  command.add_option("SHELL", *shell, "The shell")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}));
  return [shell, &command](const Clock&) {
    return PrintHelp(*command.get_parent(), kShells.at(*shell));
  };
}

Action DefineManual(CLI::App& command) {
  return [&command](const Clock&) { return PrintHelp(*command.get_parent(), ManPage); };
}

// CLI11 would quote them all, and a stray word is often the rest of an unquoted DSN or password.
int RefuseExtras(const std::vector<std::string>& extras) {
  for (const std::string& word : extras) {
    if (!absl::StartsWith(word, "--") || word == "--") continue;
    std::cerr << "Unknown option " << Printable(word.substr(0, word.find_first_of("= ")))
              << "\nRun with --help for more information.\n";
    return kExitBadUsage;
  }
  std::cerr
      << "An argument was not expected. It is not shown, as it may be a secret. Quote a value "
         "that has spaces.\nRun with --help for more information.\n";
  return kExitBadUsage;
}

void AddTimeRange(CLI::App& command, std::string& since, std::string& until) {
  command
      .add_option("--since", since,
                  "Only rows from this time on: an age such as 2h, or 2025-06-30T14:00:00Z")
      ->type_name("TIME");
  command.add_option("--until", until, "Only rows from before this time")->type_name("TIME");
}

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
  auto sources = AddConnector(command);
  auto arguments = std::make_shared<BackfillArguments>();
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
      ->check(CLI::Range(0, 100'000'000).description(""));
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
  command.add_option("--id", arguments->id, "Only this backfill")
      ->type_name("ID")
      ->excludes(tables);
  auto format = std::make_shared<Format>();
  AddJsonFlag(command, *format, "Report as JSON");
  return [=](const Clock& clock) { return BackfillCommand(*sources, *arguments, *format, clock); };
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

struct Command {
  const char* name;
  const char* description;
  Action (*define)(CLI::App& command);
};

constexpr Command kCommands[] = {
    {"run", "Relay until SIGTERM or SIGINT", DefineRun},
    {"check", "Find what would keep a connector from running; changes nothing", DefineCheck},
    {"status", "Show a connector's state, position and lag", DefineStatus},
    {"slots", "Show or export the lag of every slot of a server, whoever owns it", DefineSlots},
    {"skip", "Let the one event that a relay is held at pass as a dead letter", DefineSkip},
    {"decide", "Say whether a renamed or detached table that a relay is held at is wanted",
     DefineDecide},
    {"recover", "Show a gap and the ways across it, or take one", DefineRecover},
    {"verify", "Compare the tables with their topics, and fix what differs", DefineVerify},
    {"replay", "Send chosen rows or dead letters again", DefineReplay},
    {"backfill", "Send tables' rows again, beside the running stream", DefineBackfill},
    {"prune", "Remove old outbox rows that Kafka has confirmed", DefinePrune},
    {"drop", "Retire a connector: its slot, its position, and a publication that walpost made",
     DefineDrop},
    {"completion", "Print a shell's completion script", DefineCompletion},
    {"manual", "Print the man page", DefineManual},
};

int Main(int argc, char** argv) {
  CLI::App app(
      "Relays PostgreSQL changes to Kafka, from a Debezium connector config: outbox events, and "
      "plain change capture too.",
      "walpost");
  app.set_version_flag("--version", "walpost " WALPOST_VERSION);
  app.footer(
      "Exit codes: 0 success, 1 failure or a finding, 2 bad usage or config, 3 stopped to protect "
      "data.");
  app.require_subcommand(1);
  std::map<const CLI::App*, Action> actions;
  for (const Command& command : kCommands) {
    CLI::App* parser = app.add_subcommand(command.name, command.description);
    actions[parser] = command.define(*parser);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    return RefuseExtras(app.remaining(/*recurse=*/true));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitSuccess : kExitBadUsage;
  }
  const ProcessClock clock;
  return actions.at(app.get_subcommands().front())(clock);
}

}  // namespace
}  // namespace walpost

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws from set-up only if it is misused.
int main(int argc, char** argv) { return walpost::Main(argc, argv); }
