#include "walpost/cli/manual.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace walpost {
namespace {

constexpr char kManHead[] = ".TH WALPOST 1 \"\" \"walpost " WALPOST_VERSION R"(" "User Commands"
.SH NAME
walpost \- relay PostgreSQL outbox events and row changes to Kafka
.SH SYNOPSIS
.B walpost
.I COMMAND
.RI [ OPTION ...]
.RI [ CONNECTOR ]
.SH DESCRIPTION
walpost does the job of Kafka Connect with Debezium's PostgreSQL connector and outbox event router.
It takes the same connector config, and puts the same records on Kafka.
When it cannot deliver every committed event in order, it stops and says why.
.SH COMMANDS
)";

constexpr char kManTail[] = R"(.SH EXIT STATUS
.TP
.B 0
Success
.TP
.B 1
A failure, or a finding
.TP
.B 2
Bad usage or config
.TP
.B 3
Stopped to protect data.
Starting again does not help; run
.BR "walpost recover" .
.SH FILES
.TP
.I /etc/walpost
The config of the systemd units
.TP
.I /usr/share/doc/walpost
The manual
.TP
.I /usr/share/walpost
Alert rules, a dashboard and SQL files
.SH EXAMPLES
.nf
walpost check orders\-outbox.json \-\-bootstrap\-servers kafka:9092
walpost run orders\-outbox.json \-\-worker connect\-distributed.properties
walpost slots \-\-dsn postgresql://monitor@db/orders \-\-watch
.fi
)";

constexpr char kBashScript[] = R"(# bash completion for walpost
_walpost() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=
  if ((COMP_CWORD == 1)); then
    words='%s--help --version'
  else
    case "${COMP_WORDS[1]} $previous" in
%s    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _walpost walpost
)";

constexpr char kZshScript[] = R"(#compdef walpost
if ((CURRENT == 2)); then
  local -a commands=(
%s  )
  _describe command commands
  return
fi
shift words
((CURRENT--))
case $words[1] in
%sesac
)";

std::string Roff(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"`", "\\(ga"}});
}

std::string ManEntry(const OptionHelp& option) {
  return absl::StrCat(".TP\n\\fB", Roff(option.name), "\\fR",
                      option.value.empty() ? "" : absl::StrCat(" \\fI", Roff(option.value), "\\fR"),
                      "\n\\&", Roff(option.description),
                      option.variable.empty() ? "" : ". Also read from $", option.variable, "\n");
}

// Fits bash, zsh and fish alike.
std::string ShellWord(const std::string& text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

bool TakesPath(const OptionHelp& option) {
  return option.name == "CONNECTOR" || option.value == "FILE" || option.value == "DIR";
}

// Separated by spaces. Empty if the value is free.
std::string ChoicesOf(const OptionHelp& option) {
  return absl::StrContains(option.value, '|') ? absl::StrReplaceAll(option.value, {{"|", " "}})
                                              : "";
}

std::string ZshAction(const OptionHelp& option) {
  return absl::StrCat(":", absl::StrReplaceAll(option.value, {{":", "\\:"}}), ":",
                      TakesPath(option) ? "_files" : absl::StrCat("(", ChoicesOf(option), ")"));
}

}  // namespace

std::string ManPage(const std::vector<CommandHelp>& commands) {
  std::string page = kManHead;
  for (const CommandHelp& command : commands) {
    absl::StrAppend(&page, ".SS walpost ", command.name, " [OPTION...]");
    for (const OptionHelp& option : command.options) {
      if (option.required) absl::StrAppend(&page, " ", Roff(option.name), " ", Roff(option.value));
    }
    for (const OptionHelp& positional : command.positionals) {
      absl::StrAppend(&page, positional.required ? " " : " [", positional.name,
                      positional.repeatable ? "..." : "", positional.required ? "" : "]");
    }
    absl::StrAppend(&page, "\n", Roff(command.description), ".\n");
    for (const OptionHelp& positional : command.positionals) page += ManEntry(positional);
    for (const OptionHelp& option : command.options) page += ManEntry(option);
  }
  return page + kManTail;
}

std::string BashCompletion(const std::vector<CommandHelp>& commands) {
  std::string names;
  std::string cases;
  for (const CommandHelp& command : commands) {
    absl::StrAppend(&names, command.name, " ");
    std::string flags;
    for (const OptionHelp& option : command.options) {
      absl::StrAppend(&flags, option.name, " ");
      if (const std::string choices = ChoicesOf(option); !choices.empty())
        absl::StrAppendFormat(&cases, "      '%s %s') words='%s' ;;\n", command.name, option.name,
                              choices);
    }
    // With no word to offer, bash completes a file's name.
    absl::StrAppendFormat(
        &cases, "      '%s '*) [[ $current == -* ]] && words='%s--help' || words='%s' ;;\n",
        command.name, flags, command.positionals.empty() ? "" : ChoicesOf(command.positionals[0]));
  }
  return absl::StrFormat(kBashScript, names, cases);
}

std::string ZshCompletion(const std::vector<CommandHelp>& commands) {
  std::string names;
  std::string cases;
  for (const CommandHelp& command : commands) {
    absl::StrAppend(&names, "    ", ShellWord(command.name + ":" + command.description), "\n");
    absl::StrAppend(&cases, "  ", command.name, ") _arguments --help");
    for (const OptionHelp& option : command.options) {
      const std::string help =
          absl::StrReplaceAll(option.description, {{"[", "\\["}, {"]", "\\]"}});
      absl::StrAppend(&cases, " \\\n    ",
                      ShellWord(absl::StrCat(option.repeatable ? "*" : "", option.name, "[", help,
                                             "]", option.value.empty() ? "" : ZshAction(option))));
    }
    for (const OptionHelp& positional : command.positionals) {
      absl::StrAppend(&cases, " \\\n    ",
                      ShellWord((positional.repeatable ? "*" : "") + ZshAction(positional)));
    }
    cases += " ;;\n";
  }
  return absl::StrFormat(kZshScript, names, cases);
}

std::string FishCompletion(const std::vector<CommandHelp>& commands) {
  std::string script = "# fish completion for walpost\ncomplete -c walpost -f\n";
  const auto values = [](const OptionHelp& option) {
    return TakesPath(option) ? " -F" : " -a " + ShellWord(ChoicesOf(option));
  };
  for (const CommandHelp& command : commands) {
    absl::StrAppend(&script, "complete -c walpost -n __fish_use_subcommand -a ", command.name,
                    " -d ", ShellWord(command.description), "\n");
    const std::string start =
        absl::StrCat("complete -c walpost -n '__fish_seen_subcommand_from ", command.name, "'");
    absl::StrAppend(&script, start, " -l help\n");
    for (const OptionHelp& positional : command.positionals)
      absl::StrAppend(&script, start, values(positional), "\n");
    for (const OptionHelp& option : command.options) {
      absl::StrAppend(&script, start, " -l ", option.name.substr(2),
                      option.value.empty() ? "" : " -r" + values(option), " -d ",
                      ShellWord(option.description), "\n");
    }
  }
  return script;
}

}  // namespace walpost
