// The process's log, on standard error. Any thread may call. Never pass a secret or a payload.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "walpost/base/json.h"

namespace walpost {

enum class LogLevel { kDebug, kInfo, kWarning, kError, kOff };

// Lines below `level` are dropped. The default is kInfo.
void SetLogLevel(LogLevel level);

// From here on each line is a JSON object. Call it before any thread starts.
void UseJsonLog();

// The connector that the calling thread's later lines are about.
void SetLogConnector(std::string name);

// Whether lines of text start with their connector's name. JSON always has it.
void ShowLogConnectors();

// `text` with its control characters escaped, so that data cannot forge a line or drive a terminal.
std::string Printable(absl::string_view text);

// Writes `message` and `fields` as one printable line.
void Log(LogLevel level, absl::string_view message, const Json::Members& fields = {});

template <typename... Parts>
void LogDebug(const Parts&... parts) {
  Log(LogLevel::kDebug, absl::StrCat(parts...));
}

template <typename... Parts>
void LogInfo(const Parts&... parts) {
  Log(LogLevel::kInfo, absl::StrCat(parts...));
}

template <typename... Parts>
void LogWarning(const Parts&... parts) {
  Log(LogLevel::kWarning, absl::StrCat(parts...));
}

template <typename... Parts>
void LogError(const Parts&... parts) {
  Log(LogLevel::kError, absl::StrCat(parts...));
}

}  // namespace walpost
