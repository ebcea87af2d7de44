#include "walpost/cli/output.h"

#include <cstdio>

#include "walpost/base/fault.h"
#include "walpost/base/json_strings.h"
#include "walpost/base/log.h"
#include "walpost/base/printed_commands.h"
#include "walpost/monitor/health.h"

namespace walpost {

bool PrintNow(const std::string& text) {
  return std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0;
}

std::string TextOf(const Rendering& rendering, Format format) {
  if (format == Format::kText) return CommandScope::Complete(rendering.text);
  const Json json = HasCommands(rendering.json.text())
                        ? ChangeStrings(rendering.json, CommandScope::Complete)
                        : rendering.json;
  return (rendering.indents_json ? json.Indented() : json.text()) + "\n";
}

int Print(const absl::StatusOr<Rendering>& result, Format format) {
  if (!result.ok()) return ExitFor(result.status());
  return PrintNow(TextOf(*result, format)) && !result->finding ? kExitSuccess : kExitFailure;
}

int ExitCodeOf(const absl::Status& status) {
  if (status.ok()) return kExitSuccess;
  if (absl::IsInvalidArgument(status)) return kExitBadUsage;
  return Classify(status) == Fault::kGap ? kExitProtectingData : kExitFailure;
}

int ExitFor(const absl::Status& status) {
  if (!status.ok()) LogError(DescribeFailure(status));
  return ExitCodeOf(status);
}

int ExitCodeForConfig(const absl::Status& status) {
  // A secret store that is down says nothing about the config.
  return Classify(status) == Fault::kNoAnswer ? kExitFailure : kExitBadUsage;
}

int ExitForConfig(const absl::Status& status) {
  Log(LogLevel::kError, status.message());
  return ExitCodeForConfig(status);
}

}  // namespace walpost
