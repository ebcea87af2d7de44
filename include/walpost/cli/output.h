// The one way out for a command's result: standard output or the log, and an exit code.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "walpost/base/json.h"

namespace walpost {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitBadUsage = 2;
inline constexpr int kExitProtectingData = 3;

// A result in both of its forms.
struct Rendering {
  std::string text;
  Json json;
  bool indents_json = false;
  bool finding = false;      // Something is wrong, so the exit code is 1.
  bool lacks_trend = false;  // A second reading would tell more.
};

enum class Format { kText, kJson };

// With its commands filled in, as base/printed_commands.h says.
std::string TextOf(const Rendering& rendering, Format format);

// False if nobody reads the output.
bool PrintNow(const std::string& text);

// Prints the result, or logs the error. Returns the exit code.
int Print(const absl::StatusOr<Rendering>& result, Format format = Format::kText);

int ExitCodeOf(const absl::Status& status);
int ExitCodeForConfig(const absl::Status& status);
// These log the error and return its exit code.
int ExitFor(const absl::Status& status);
int ExitForConfig(const absl::Status& status);

}  // namespace walpost
