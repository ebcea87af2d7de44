// The man page and the shells' completion, made from the command line's own definition.
#pragma once

#include <string>
#include <vector>

namespace walpost {

struct OptionHelp {
  std::string name;   // "--worker", or "CONNECTOR" for a positional.
  std::string value;  // "FILE", or "text|json" for a choice. Empty for a flag.
  std::string description;
  std::string variable;  // The environment variable that stands in for it, if any.
  bool required = false;
  bool repeatable = false;
};

struct CommandHelp {
  std::string name;
  std::string description;
  std::vector<OptionHelp> positionals;
  std::vector<OptionHelp> options;
};

std::string ManPage(const std::vector<CommandHelp>& commands);
std::string BashCompletion(const std::vector<CommandHelp>& commands);
std::string ZshCompletion(const std::vector<CommandHelp>& commands);
std::string FishCompletion(const std::vector<CommandHelp>& commands);

}  // namespace walpost
