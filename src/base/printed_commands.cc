#include "walpost/base/printed_commands.h"

#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace walpost {
namespace {

constexpr absl::string_view kCommandStart = "`walpost ";

struct ConnectorVerb {
  absl::string_view word;
  bool takes_name = false;
};

constexpr ConnectorVerb kConnectorVerbs[] = {
    {"status", true},   {"skip", true}, {"decide", true}, {"recover", true},
    {"backfill", true}, {"run"},        {"check"},        {"verify"},
    {"replay"},         {"prune"},      {"drop"},         {"shadow"}};

struct OpenCommand {
  ConnectorVerb verb;
  absl::string_view rest;  // What follows the connector, with its leading space.
};

bool IsPlainInCommand(char c) {
  return absl::ascii_isalnum(c) || absl::StrContains("-_./:,@+=", c);
}

// Whether a shell would take all of it for arguments, as it does what ShellWord() gives.
bool IsOnlyArguments(absl::string_view text) {
  while (!text.empty()) {
    if (absl::ConsumePrefix(&text, "\\'")) continue;
    const bool has_escapes = absl::ConsumePrefix(&text, "$'");
    if (has_escapes || absl::ConsumePrefix(&text, "'")) {
      const size_t end = text.find('\'');
      if (end == text.npos || (has_escapes && absl::EndsWith(text.substr(0, end), "\\")))
        return false;
      text.remove_prefix(end + 1);
    } else if (text.front() == ' ' || IsPlainInCommand(text.front())) {
      text.remove_prefix(1);
    } else {
      return false;
    }
  }
  return true;
}

// `words` are those after "walpost". Nothing if they name a connector already, or need none.
std::optional<OpenCommand> ReadOpenCommand(absl::string_view words) {
  if (!IsOnlyArguments(words)) return std::nullopt;
  for (const ConnectorVerb& verb : kConnectorVerbs) {
    absl::string_view rest = words;
    if (!absl::ConsumePrefix(&rest, verb.word)) continue;
    if (rest.empty() || absl::StartsWith(rest, " --")) return OpenCommand{verb, rest};
    if (absl::ConsumePrefix(&rest, " CONNECTOR") && (rest.empty() || rest.front() == ' '))
      return OpenCommand{verb, rest};
  }
  return std::nullopt;
}

std::string Rewrite(absl::string_view text,
                    absl::FunctionRef<std::string(absl::string_view)> of_prose,
                    absl::FunctionRef<std::string(absl::string_view, OpenCommand)> of_command) {
  std::string result;
  for (size_t start = 0; (start = text.find(kCommandStart, start)) != text.npos;) {
    const size_t first = start + kCommandStart.size();
    const size_t end = text.find('`', first);
    if (end == text.npos) break;
    const std::optional<OpenCommand> command = ReadOpenCommand(text.substr(first, end - first));
    if (!command) {
      start = first;
      continue;
    }
    absl::StrAppend(&result, of_prose(text.substr(0, start)),
                    of_command(text.substr(start, end + 1 - start), *command));
    text.remove_prefix(end + 1);
    start = 0;
  }
  return result + of_prose(text);
}

thread_local const CommandScope* innermost_scope = nullptr;

}  // namespace

std::string AsProse(absl::string_view text) {
  std::string prose;
  for (size_t start = 0; (start = text.find('`')) != text.npos;) {
    const size_t end = text.find('`', start + 1);
    const bool is_word =
        end != text.npos &&
        absl::c_all_of(text.substr(start + 1, end - start - 1), IsPlainInCommand) &&
        !absl::StartsWith(text.substr(end), kCommandStart);
    absl::StrAppend(&prose, text.substr(0, is_word ? end + 1 : start), is_word ? "" : "\\x60");
    text.remove_prefix((is_word ? end : start) + 1);
  }
  return absl::StrCat(prose, text);
}

bool HasCommands(absl::string_view text) { return absl::StrContains(text, kCommandStart); }

std::string CompleteCommands(absl::string_view text, const Invocation& invocation) {
  const auto complete = [&](absl::string_view written, const OpenCommand& command) {
    const bool by_name = command.verb.takes_name && !invocation.by_name.empty() &&
                         !(invocation.relay_ends_at_gap && command.verb.word == "recover");
    if (!by_name && invocation.by_file.empty()) return std::string(written);
    const bool moves = !by_name && !invocation.folder.empty();
    return absl::StrCat("`", moves ? "env -C " + invocation.folder + " " : "", invocation.program,
                        " ", command.verb.word, " ",
                        by_name ? invocation.by_name : invocation.by_file, command.rest, "`");
  };
  return Rewrite(
      text, [](absl::string_view prose) { return std::string(prose); }, complete);
}

std::string ChangeAroundCommands(absl::string_view text,
                                 absl::FunctionRef<std::string(absl::string_view)> change) {
  return Rewrite(text, change, [](absl::string_view written, const OpenCommand&) {
    return std::string(written);
  });
}

CommandScope::CommandScope(std::function<Invocation()> describe)
    : describe_(std::move(describe)), outer_(std::exchange(innermost_scope, this)) {}

CommandScope::~CommandScope() { innermost_scope = outer_; }

std::string CommandScope::Complete(absl::string_view text) {
  if (innermost_scope == nullptr || !HasCommands(text)) return std::string(text);
  return CompleteCommands(text, innermost_scope->describe_());
}

}  // namespace walpost
