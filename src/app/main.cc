// The command line. CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "walpost/app/commands.h"
#include "walpost/app/process_host.h"
#include "walpost/base/log.h"

namespace walpost {
namespace {

// Runs a command once its arguments are parsed. It owns the variables that they are parsed into.
using Action = std::function<int(const Host&)>;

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

Action DefineRun(CLI::App& command) {
  auto sources = AddConfigOptions(command);
  auto paths = std::make_shared<std::vector<std::string>>();
  command.add_option("CONNECTOR", *paths, kConnectorHelp)->required();
  return [=](const Host& host) {
    std::vector<ConfigSources> connectors(paths->size(), *sources);
    for (size_t i = 0; i < connectors.size(); ++i) connectors[i].connector_path = (*paths)[i];
    return RunCommand(connectors, host);
  };
}

Action DefineCheck(CLI::App& command) {
  auto sources = AddConnector(command);
  auto json = std::make_shared<bool>();
  command.add_flag("--offline", sources->offline, "Judge the file alone, with no server or secret");
  command.add_flag("--json", *json, "Report as JSON, with the effective config");
  auto payload = std::make_shared<bool>();
  command.add_flag("--show-payload", *payload, "Show the value of previewed records");
  return [=](const Host& host) { return CheckCommand(*sources, *json, *payload, host); };
}

Action DefineSkip(CLI::App& command) {
  auto sources = AddConnector(command);
  auto id = std::make_shared<std::string>();
  command.add_option("--id", *id, "The event's id, as the log gives it")->required();
  return [=](const Host& host) { return SkipCommand(*sources, *id, host); };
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
  return [=](const Host& host) { return RecoverCommand(*sources, *chosen, host); };
}

struct Command {
  const char* name;
  const char* description;
  Action (*define)(CLI::App& command);
};

constexpr Command kCommands[] = {
    {"run", "Relay until SIGTERM or SIGINT", DefineRun},
    {"check", "Find what would keep a connector from running; changes nothing", DefineCheck},
    {"skip", "Let the one event that a relay is held at pass as a dead letter", DefineSkip},
    {"recover", "Show a gap and the ways across it, or take one", DefineRecover},
};

int Main(int argc, char** argv) {
  CLI::App app("Relays PostgreSQL outbox rows to Kafka, from a Debezium connector config.",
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
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitSuccess : kExitBadUsage;
  }
  const ProcessHost host;
  return actions.at(app.get_subcommands().front())(host);
}

}  // namespace
}  // namespace walpost

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws from set-up only if it is misused.
int main(int argc, char** argv) { return walpost::Main(argc, argv); }
