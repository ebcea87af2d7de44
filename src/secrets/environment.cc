#include "walpost/secrets/environment.h"

#include <cstdlib>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"

namespace walpost {

std::string EnvironmentValue(const char* name, absl::string_view fallback) {
  const absl::string_view value =
      absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv(name)));
  return std::string(value.empty() ? fallback : value);
}

absl::StatusOr<std::string> ReadTokenFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string token, ReadTextFile(path));
  absl::StripAsciiWhitespace(&token);
  if (!token.empty() && absl::c_all_of(token, absl::ascii_isprint)) return token;
  return absl::InvalidArgumentError(absl::StrCat(path, " must hold one token, on one line"));
}

std::string JoinUrl(absl::string_view base, absl::string_view path) {
  return absl::StrCat(absl::StripSuffix(base, "/"), "/", absl::StripPrefix(path, "/"));
}

Properties ScalarMembers(const JsonValue& object) {
  Properties members;
  if (object.kind != JsonValue::Kind::kObject) return members;
  for (const JsonValue& member : object.children) {
    if (member.is_scalar()) members[member.name] = member.text;
  }
  return members;
}

}  // namespace walpost
