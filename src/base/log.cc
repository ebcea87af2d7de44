#include "walpost/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <memory>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "walpost/base/printed_commands.h"

namespace walpost {
namespace {

thread_local std::string thread_connector;
std::atomic<bool> log_shows_connectors = false;
bool log_is_json = false;

spdlog::logger& Logger() {
  // Never destroyed, because librdkafka's threads may log while the process exits.
  static spdlog::logger* const logger = [] {
    auto* made = new spdlog::logger("walpost", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %-7l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return *logger;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::debug, spdlog::level::info,
                                                   spdlog::level::warn, spdlog::level::err,
                                                   spdlog::level::off};
  return kLevels[static_cast<int>(level)];
}

// All but the opening brace, the time and the level.
std::string JsonLineEnd(absl::string_view message, const Json::Members& fields) {
  Json::Members members = {{"message", message}};
  if (!thread_connector.empty()) members.emplace(members.begin(), "connector", thread_connector);
  members.insert(members.end(), fields.begin(), fields.end());
  return Json::Object(members).text().substr(1);
}

std::string TextLine(absl::string_view message, const Json::Members& fields) {
  std::string line(message);
  if (log_shows_connectors && !thread_connector.empty())
    line = absl::StrCat("[", thread_connector, "] ", line);
  for (const auto& [name, value] : fields) {
    if (value.text() != "null" && value.text() != "{}" && name != "cause")
      absl::StrAppend(&line, " ", name, "=", value.text());
  }
  return Printable(line);
}

}  // namespace

void SetLogLevel(LogLevel level) { Logger().set_level(ToSpdlog(level)); }

void UseJsonLog() {
  log_is_json = true;
  Logger().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v)",
                       spdlog::pattern_time_type::utc);
}

void SetLogConnector(std::string name) { thread_connector = std::move(name); }

void ShowLogConnectors() { log_shows_connectors = true; }

std::string Printable(absl::string_view text) {
  std::string line;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&line, "\\x%02x", c);
    } else {
      line += c;
    }
  }
  return line;
}

void Log(LogLevel level, absl::string_view message, const Json::Members& fields) {
  if (!Logger().should_log(ToSpdlog(level))) return;
  const std::string text = CommandScope::Complete(message);
  const std::string line = log_is_json ? JsonLineEnd(text, fields) : TextLine(text, fields);
  Logger().log(ToSpdlog(level), spdlog::string_view_t(line));
}

}  // namespace walpost
