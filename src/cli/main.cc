// The list of commands. Each one's flags are in flags/.
#include <cstdio>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "flags/flags.h"
#include "walpost/base/log.h"
#include "walpost/base/memory.h"
#include "walpost/cli/manual.h"
#include "walpost/cli/process_clock.h"

namespace walpost {
namespace {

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

struct Command {
  const char* name;
  const char* description;
  Action (*define)(CLI::App& command);
};

constexpr Command kCommands[] = {
    {"init", "Print a first config for a database, and the SQL that it needs", DefineInit},
    {"run", "Relay until SIGTERM or SIGINT; reload on SIGHUP", DefineRun},
    {"check", "Find what would keep a connector from running; changes nothing", DefineCheck},
    {"shadow", "Compare what walpost would send with what the live connector sends", DefineShadow},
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
    {"drill", "Prove delivery on your own servers while they fail over", DefineDrill},
    {"bench", "Measure rate and latency on your own servers", DefineBench},
    {"drop", "Retire a connector: its slot, its position, and a publication that walpost made",
     DefineDrop},
    {"completion", "Print a shell's completion script", DefineCompletion},
    {"manual", "Print the man page", DefineManual},
};

int Main(int argc, char** argv) {
  ManageProcessMemory(kExitFailure);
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
