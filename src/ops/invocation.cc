#include "walpost/ops/invocation.h"

#include <cerrno>
#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/config/posted.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

std::string SetArgument(const std::string& entry) {
  const std::pair<std::string, std::string> given = absl::StrSplit(entry, absl::MaxSplits('=', 1));
  const std::string key(absl::StripAsciiWhitespace(given.first));
  const auto [shown_key, shown_value] = *MaskSecrets({{key, given.second}}).begin();
  if (shown_key == key && shown_value == given.second) return ShellArgument(entry);
  std::string variable = shown_key.substr(0, shown_key.find(absl::StrCat(".", kMask)));
  for (char& c : variable) c = absl::ascii_isalnum(c) ? absl::ascii_toupper(c) : '_';
  const std::string secret = absl::StrCat("\"${SET_", variable, ":?}\"");
  if (shown_key == key) return ShellArgument(key + "=") + secret;
  // The key ends in a salt.
  return absl::StrCat(ShellArgument(shown_key.substr(0, shown_key.find(kMask))), secret,
                      ShellArgument("=" + given.second));
}

// Many keys, providers and login modules take paths, so this looks at every word instead. A word
// that only happens to name a file costs nothing but a longer command.
bool NamesRelativePath(const ConfigSources& sources) {
  std::error_code ignored;
  std::vector<std::string> texts = sources.overrides;
  for (const std::string& path : {sources.connector_path, sources.worker_path}) {
    if (std::filesystem::is_regular_file(path, ignored))
      texts.push_back(ReadTextFile(path).value_or(""));
  }
  for (const std::string& text : texts) {
    for (const absl::string_view word :
         absl::StrSplit(text, absl::ByAnyChar("\t\r\n\"'\\=:,;{}"), absl::SkipWhitespace())) {
      const std::filesystem::path path(std::string(absl::StripAsciiWhitespace(word)));
      if (path.is_relative() && std::filesystem::exists(path, ignored)) return true;
    }
  }
  return false;
}

}  // namespace

std::string ShellArgument(const std::string& text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_./:,@+=", c);
  };
  return !text.empty() && text.front() != '=' && absl::c_all_of(text, is_plain) ? text
                                                                                : ShellWord(text);
}

// Links are kept: Kubernetes replaces what a mounted file points to.
std::string ShellPath(const std::string& path) {
  std::error_code ignored;
  return ShellArgument(std::filesystem::absolute(path, ignored));
}

std::string OwnProgram() {
  const std::string name = program_invocation_name;
  return absl::StrContains(name, '/') ? ShellPath(name) : ShellArgument(name);
}

Invocation InvocationOf(const ConfigSources& sources) {
  Invocation invocation = {.program = OwnProgram(), .by_file = ShellPath(sources.connector_path)};
  std::string& line = invocation.by_file;
  if (!sources.worker_path.empty())
    absl::StrAppend(&line, " --worker ", ShellPath(sources.worker_path));
  if (!sources.bootstrap_servers.empty())
    absl::StrAppend(&line, " --bootstrap-servers ", ShellArgument(sources.bootstrap_servers));
  for (const std::string& entry : sources.overrides)
    absl::StrAppend(&line, " --set ", SetArgument(entry));
  std::error_code ignored;
  if (NamesRelativePath(sources))
    invocation.folder = ShellArgument(std::filesystem::current_path(ignored));
  return invocation;
}

std::string ArgumentsByName(const std::string& name, const std::string& address,
                            const std::string& token_path) {
  if (absl::StartsWith(name, "-")) return "";
  return absl::StrCat(ShellArgument(name), " --relay ", ShellArgument(address),
                      token_path.empty() ? "" : " --token-file " + ShellPath(token_path));
}

}  // namespace walpost
