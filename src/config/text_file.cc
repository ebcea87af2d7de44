#include "walpost/config/text_file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

absl::Status Unreadable(const std::string& path) {
  return absl::InvalidArgumentError(absl::StrCat("cannot read ", path, ": ", std::strerror(errno)));
}

}  // namespace

absl::StatusOr<std::string> ReadBinaryFile(const std::string& path, size_t max_bytes) {
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return Unreadable(path);
  const absl::Cleanup close = [file] { std::fclose(file); };
  std::string bytes;
  std::array<char, 8192> chunk;
  while (std::feof(file) == 0) {
    bytes.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file));
    if (std::ferror(file) != 0) return Unreadable(path);
    if (bytes.size() > max_bytes) {
      return absl::InvalidArgumentError(absl::StrCat(path, " is larger than the limit of ",
                                                     max_bytes, " bytes; is it the right file?"));
    }
  }
  return bytes;
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadBinaryFile(path));
  if (bytes.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is not UTF-8 text (it may be UTF-16); save it as UTF-8"));
  }
  return std::string(absl::StripPrefix(bytes, "\xEF\xBB\xBF"));
}

std::string ShellWord(const std::string& path) {
  // A backtick would end the command in its message, and the log rewrites control characters.
  const auto needs_escape = [](char c) { return c == '`' || absl::ascii_iscntrl(c); };
  const bool is_utf8 = ValidUtf8(path) == path;
  if (is_utf8 && absl::c_none_of(path, needs_escape))
    return absl::StrCat("'", absl::StrReplaceAll(path, {{"'", "'\\''"}}), "'");
  std::string word = "$'";
  for (const char c : path) {
    const bool escaped =
        needs_escape(c) || c == '\'' || c == '\\' || (!is_utf8 && !absl::ascii_isascii(c));
    word += escaped ? absl::StrFormat("\\%03o", static_cast<uint8_t>(c)) : std::string(1, c);
  }
  return word + "'";
}

}  // namespace walpost
