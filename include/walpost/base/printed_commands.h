// Makes the commands in messages run as they are printed.
//
// The code that knows a cure seldom knows how the connector is named on a command line, and a
// message may be stored and shown by another process. So a message has "`walpost skip --id 7`", or
// "`walpost backfill CONNECTOR orders`" if a word follows, and whoever shows it fills in the rest.
// Words from data go through ShellWord() in a command, and through AsProse() outside one. A mere
// mention of a command takes no backticks.
#pragma once

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace walpost {

// How a shell in any folder runs a command on one connector. Each member is shell text.
struct Invocation {
  std::string program = "walpost";
  std::string by_name;  // The arguments that ask its relay. Empty if there is none to ask.
  std::string by_file;  // Those that load its config.
  std::string folder;   // Where `by_file` works, if the config has relative paths.
  bool relay_ends_at_gap = false;  // It is then not there to be asked to recover.
};

// `text` with \x60 for each backtick, so that no part of it is taken for a command. Backticks
// around one plain word, such as a config's key, stay.
std::string AsProse(absl::string_view text);

bool HasCommands(absl::string_view text);
std::string CompleteCommands(absl::string_view text, const Invocation& invocation);
// `text` with `change` applied to all but its commands.
std::string ChangeAroundCommands(absl::string_view text,
                                 absl::FunctionRef<std::string(absl::string_view)> change);

// While it lives, the commands that this thread logs or prints are about one connector.
class CommandScope {
 public:
  // `describe` is called only when a text has a command.
  explicit CommandScope(std::function<Invocation()> describe);
  ~CommandScope();
  CommandScope(const CommandScope&) = delete;
  CommandScope& operator=(const CommandScope&) = delete;

  // Outside any scope, `text` stays as it is.
  static std::string Complete(absl::string_view text);

 private:
  const std::function<Invocation()> describe_;
  const CommandScope* const outer_;
};

}  // namespace walpost
