// The shared files ~/.aws/config and ~/.aws/credentials.
#include <unistd.h>

#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "walpost/secrets/aws_credentials.h"
#include "walpost/secrets/environment.h"

namespace walpost {
namespace {

absl::Status AddProfileSection(const char* variable, const char* file, const std::string& name,
                               Properties& profile) {
  const std::string path = EnvironmentValue(variable, EnvironmentValue("HOME") + file);
  if (access(path.c_str(), F_OK) != 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  bool inside = false;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line.substr(0, line.find(" #")));
    if (absl::ConsumePrefix(&line, "[")) {
      line = absl::StripAsciiWhitespace(line.substr(0, line.find(']')));
      inside = absl::StripAsciiWhitespace(absl::StripPrefix(line, "profile ")) == name;
    } else if (inside) {
      const std::pair<absl::string_view, absl::string_view> parts =
          absl::StrSplit(line, absl::MaxSplits('=', 1));
      profile[absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts.first))] =
          std::string(absl::StripAsciiWhitespace(parts.second));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Properties> ReadAwsProfile(const std::string& name) {
  Properties profile;
  RETURN_IF_ERROR(AddProfileSection("AWS_CONFIG_FILE", "/.aws/config", name, profile));
  RETURN_IF_ERROR(
      AddProfileSection("AWS_SHARED_CREDENTIALS_FILE", "/.aws/credentials", name, profile));
  std::erase_if(profile, [](const auto& entry) { return entry.second.empty(); });
  return profile;
}

}  // namespace walpost
