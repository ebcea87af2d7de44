#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "walpost/app/commands.h"
#include "walpost/app/process_host.h"
#include "walpost/base/log.h"

namespace walpost {
namespace {

constexpr char kConnectorHelp[] = "A Debezium connector file: JSON, .properties or Strimzi YAML";

struct Arguments {
  ConfigSources sources;
  std::vector<std::string> connector_paths;
  bool verbose = false;
  bool json = false;
  std::string event_id;
  std::optional<Remedy> remedy;
};

CLI::App* AddCommand(CLI::App& app, const char* name, const char* description,
                     Arguments& arguments) {
  CLI::App* command = app.add_subcommand(name, description);
  ConfigSources& sources = arguments.sources;
  command
      ->add_option("--worker", sources.worker_path,
                   "A Connect worker's properties: brokers, converters, security, providers")
      ->type_name("FILE");
  command
      ->add_option("--bootstrap-servers", sources.bootstrap_servers,
                   "The Kafka brokers, as host:port,...")
      ->type_name("LIST");
  command->add_option("--set", sources.overrides, "Override a key of the connector; repeatable")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command->add_flag("--verbose", arguments.verbose, "Log the Kafka client's own messages too");
  return command;
}

void AddRemedies(CLI::App* recover, Arguments& arguments) {
  CLI::App* choices = recover->add_option_group("Choices", "With none, nothing is changed");
  const auto add = [&](const char* flag, Remedy remedy, const char* description) {
    choices->add_flag_callback(
        flag, [&arguments, remedy] { arguments.remedy = remedy; }, description);
  };
  add("--snapshot", Remedy::kSnapshot, "Send the tables' rows again, then stream");
  add("--resume-at-fork", Remedy::kResumeAtFork, "Stream from where the timelines part");
  add("--accept-gap", Remedy::kAcceptGap, "Stream on, and give up the events in the gap");
  choices->require_option(0, 1);
}

int Main(int argc, char** argv) {
  CLI::App app("Relays PostgreSQL outbox rows to Kafka, from a Debezium connector config.",
               "walpost");
  app.set_version_flag("--version", "walpost " WALPOST_VERSION);
  app.footer(
      "Exit codes: 0 success, 1 failure or a finding, 2 bad usage or config, 3 stopped to protect "
      "data.");
  app.require_subcommand(1);
  Arguments arguments;
  CLI::App* run = AddCommand(app, "run", "Relay until SIGTERM or SIGINT", arguments);
  run->add_option("CONNECTOR", arguments.connector_paths, kConnectorHelp)->required();
  CLI::App* check = AddCommand(
      app, "check", "Find what would keep a connector from running; changes nothing", arguments);
  check->add_flag("--offline", arguments.sources.offline,
                  "Judge the file alone, with no server or secret");
  check->add_flag("--json", arguments.json, "Report as JSON");
  CLI::App* skip = AddCommand(
      app, "skip", "Let the one event that a relay is held at pass as a dead letter", arguments);
  skip->add_option("--id", arguments.event_id, "The event's id, as the log gives it")->required();
  CLI::App* recover =
      AddCommand(app, "recover", "Show a gap and the ways across it, or take one", arguments);
  AddRemedies(recover, arguments);
  for (CLI::App* command : {check, skip, recover})
    command->add_option("CONNECTOR", arguments.sources.connector_path, kConnectorHelp)->required();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitSuccess : kExitBadUsage;
  }

  if (arguments.verbose) SetLogLevel(LogLevel::kDebug);
  const ProcessHost host;
  if (check->parsed()) return CheckCommand(arguments.sources, arguments.json, host);
  if (skip->parsed()) return SkipCommand(arguments.sources, arguments.event_id, host);
  if (recover->parsed()) return RecoverCommand(arguments.sources, arguments.remedy, host);
  std::vector<ConfigSources> connectors(arguments.connector_paths.size(), arguments.sources);
  for (size_t i = 0; i < connectors.size(); ++i)
    connectors[i].connector_path = arguments.connector_paths[i];
  return RunCommand(connectors, host);
}

}  // namespace
}  // namespace walpost

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws from set-up only if it is misused.
int main(int argc, char** argv) { return walpost::Main(argc, argv); }
