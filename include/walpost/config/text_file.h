// Reads the small files that a config is made of, or points to.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"

namespace walpost {

inline constexpr size_t kMaxConfigBytes = size_t{1} << 20;

// A file that cannot be read, or is longer than `max_bytes`, is a config fault.
absl::StatusOr<std::string> ReadBinaryFile(const std::string& path,
                                           size_t max_bytes = kMaxConfigBytes);

// The same for UTF-8 text, less its byte order mark.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

// `path` as one word of a command that a message tells the user to run.
std::string ShellWord(const std::string& path);

}  // namespace walpost
