#include "walpost/cli/init_command.h"

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "walpost/base/log.h"

namespace walpost {

int InitCommand(const InitArguments& arguments, Format format, const Clock& clock) {
  const absl::StatusOr<InitOutcome> outcome = RunInit(arguments, clock);
  if (!outcome.ok()) return ExitFor(outcome.status());
  const auto list = [](const std::vector<std::string>& items) {
    return Json::Array({items.begin(), items.end()});
  };
  const int code = Print(Rendering{.text = outcome->config,
                                   .json = Json::Object({{"ok", true},
                                                         {"config", outcome->config},
                                                         {"sql", outcome->sql},
                                                         {"tables", list(outcome->tables)},
                                                         {"outbox", outcome->is_outbox},
                                                         {"notes", list(outcome->notes)}})},
                         format);
  if (format == Format::kJson) return code;
  std::string script;
  for (const std::string& note : outcome->notes)
    absl::StrAppend(&script, "-- ", Printable(note), "\n");
  absl::StrAppend(&script,
                  outcome->sql.empty()
                      ? "-- No SQL is needed. Next: walpost check, and walpost run.\n"
                      : "-- Run this in the database as an administrator. Then: walpost check, and "
                        "walpost run.\n\n",
                  outcome->sql);
  std::fputs(script.c_str(), stderr);
  return code;
}

}  // namespace walpost
