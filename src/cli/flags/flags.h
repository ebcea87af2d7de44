// The flags that commands share, and each command's definition. CLI11 is slow to compile, so only
// this folder and main.cc include it, and they are built as one unit.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "walpost/base/units.h"
#include "walpost/cli/commands.h"
#include "walpost/cli/incident_command.h"

namespace walpost {

// Runs a command once its arguments are parsed. It owns the variables that they are parsed into.
using Action = std::function<int(const Clock&)>;

inline constexpr char kConnectorHelp[] =
    "A Debezium connector file: JSON, .properties or Strimzi YAML";

std::shared_ptr<ConfigSources> AddConfigOptions(CLI::App& command);
// For a command about one connector.
std::shared_ptr<ConfigSources> AddConnector(CLI::App& command);
// For one that also takes the connector's name, and then asks the relay.
std::shared_ptr<IncidentOptions> AddConnectorOrName(CLI::App& command, CommandRequest::Verb verb);
void AddJsonFlag(CLI::App& command, Format& format, const char* description);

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

// running.cc
Action DefineInit(CLI::App& command);
Action DefineRun(CLI::App& command);
Action DefineCheck(CLI::App& command);
Action DefineStatus(CLI::App& command);
Action DefineSlots(CLI::App& command);
Action DefineDrop(CLI::App& command);

// scratch.cc
Action DefineDrill(CLI::App& command);
Action DefineBench(CLI::App& command);

// shadow.cc
Action DefineShadow(CLI::App& command);

// holds.cc
Action DefineSkip(CLI::App& command);
Action DefineDecide(CLI::App& command);
Action DefineRecover(CLI::App& command);

// rows.cc
Action DefineVerify(CLI::App& command);
Action DefineReplay(CLI::App& command);
Action DefineBackfill(CLI::App& command);
Action DefinePrune(CLI::App& command);

}  // namespace walpost
