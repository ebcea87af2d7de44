#include "flags.h"
#include "walpost/cli/shadow_command.h"

namespace walpost {

Action DefineShadow(CLI::App& command) {
  auto sources = AddConnector(command);
  auto arguments = std::make_shared<ShadowArguments>();
  AddDuration(command, "--for", arguments->duration, "How long to read changes; 5m by default",
              absl::Seconds(1));
  AddDuration(command, "--wait", arguments->wait,
              "How long the live connector may make no progress; 1m by default", absl::Seconds(1));
  AddSize(command, "--max-wal", arguments->max_wal_bytes,
          "Give up rather than hold more WAL; 1GB by default");
  AddSize(command, "--max-memory", arguments->max_memory_bytes,
          "For the records that wait for the other side; 256MB by default");
  command.add_flag("--show-values", arguments->show_values,
                   "Show the first values of each kind of difference");
  command.add_flag("--allow-extra", arguments->allow_extra,
                   "Pass over records that only the topics have, as those of other producers");
  auto format = std::make_shared<Format>();
  AddJsonFlag(command, *format, "Report as JSON");
  return [=](const Clock& clock) { return ShadowCommand(*sources, *arguments, *format, clock); };
}

}  // namespace walpost
