// How to name a connector in a command that a message prints. See base/printed_commands.h.
#pragma once

#include <string>

#include "walpost/base/printed_commands.h"
#include "walpost/config/load.h"

namespace walpost {

// This program, as a shell in any folder finds it.
std::string OwnProgram();

// A secret given with --set becomes a variable that the shell insists on.
Invocation InvocationOf(const ConfigSources& sources);

// The arguments that ask the relay at `address` about `name`, or none if `name` would be read as a
// flag. `token_path` may be empty.
std::string ArgumentsByName(const std::string& name, const std::string& address,
                            const std::string& token_path);

// `text` as one word, in quotes only if it needs them.
std::string ShellArgument(const std::string& text);
std::string ShellPath(const std::string& path);

}  // namespace walpost
