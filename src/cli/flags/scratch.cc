// The flags of the commands that run on a scratch table, slot and topic.
#include <memory>

#include "flags.h"
#include "walpost/base/log.h"
#include "walpost/cli/scratch_commands.h"

namespace walpost {
namespace {

void AddCount(CLI::App& command, const char* flag, auto& value, int least, int most,
              const char* description) {
  command.add_option(flag, value, description)
      ->type_name("COUNT")
      ->check(CLI::Range(least, most).description(""));
}

template <typename Arguments>
Action AddScratchFlags(CLI::App& command, std::shared_ptr<ConfigSources> sources,
                       std::shared_ptr<Arguments> arguments,
                       int (*run)(const ConfigSources&, const Arguments&, Format, const Clock&)) {
  ScratchArguments& scratch = arguments->scratch;
  AddSize(command, "--size", arguments->size_bytes,
          "Of each event's payload; 256 bytes by default");
  AddCount(command, "--partitions", scratch.partitions, 1, 1000,
           "Of the scratch topic; by default as for the connector's new topics");
  AddCount(command, "--replicas", scratch.replicas, 1, 100, "Of the scratch topic; likewise");
  command.add_flag("--cleanup", scratch.cleanup,
                   "Only remove what a killed drill or bench has left");
  command.add_flag("--yes", scratch.yes, "Act; without this, only show the plan");
  auto format = std::make_shared<Format>();
  AddJsonFlag(command, *format, "Report as JSON, with the timeline on standard error");
  return [sources = std::move(sources), arguments = std::move(arguments), format, run,
          &command](const Clock& clock) {
    // The timeline says what the scratch relay's log would.
    if (command.count("--verbose") == 0) SetLogLevel(LogLevel::kError);
    return run(*sources, *arguments, *format, clock);
  };
}

}  // namespace

Action DefineDrill(CLI::App& command) {
  auto sources = AddConnector(command);
  auto arguments = std::make_shared<DrillArguments>();
  AddDuration(command, "--for", arguments->duration,
              "How long to run; 5m by default, or as long as --inject needs");
  command
      .add_option("--inject", arguments->commands,
                  "A shell command that causes a fault and ends it; repeatable, one after another")
      ->type_name("COMMAND")
      ->allow_extra_args(false);
  AddDuration(command, "--timeout", arguments->patience,
              "The longest wait for a command, and for delivery to resume; 3m by default",
              absl::Seconds(1));
  AddCount(command, "--rate", arguments->rate, 10, 10'000, "Events a second; 200 by default");
  return AddScratchFlags(command, std::move(sources), std::move(arguments), DrillCommand);
}

Action DefineBench(CLI::App& command) {
  auto sources = AddConnector(command);
  auto arguments = std::make_shared<BenchArguments>();
  AddDuration(command, "--for", arguments->duration, "How long to measure latency; 10s by default",
              absl::Seconds(1));
  AddCount(command, "--rate", arguments->rate, 1, 100'000,
           "Events a second, for latency and for the hour's outage; 1000 by default");
  AddCount(command, "--backlog", arguments->backlog, 100, 5'000'000,
           "Events in the backlog; 300000 by default, or 200 MB if that is less");
  return AddScratchFlags(command, std::move(sources), std::move(arguments), BenchCommand);
}

}  // namespace walpost
