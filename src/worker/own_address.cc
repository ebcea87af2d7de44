#include "walpost/worker/own_address.h"

#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "walpost/ops/invocation.h"

namespace walpost {
namespace {

constexpr size_t kShortestToken = 16;

std::mutex own_address_mutex;
OwnAddress own_address;

}  // namespace

OwnAddress ReadOwnAddress() {
  const std::lock_guard lock(own_address_mutex);
  return own_address;
}

std::string LocalAddress(ListenAddress address) {
  if (address.host == "0.0.0.0") address.host = "127.0.0.1";
  if (address.host == "::") address.host = "::1";
  return address.ToString();
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  std::string token(absl::NullSafeStringView(std::getenv("WALPOST_TOKEN")));
  if (path.empty() && token.empty()) return token;
  if (!path.empty()) {
    ASSIGN_OR_RETURN(token, ReadTextFile(path));
  }
  absl::StripAsciiWhitespace(&token);
  const auto fits = [](char c) { return absl::ascii_isgraph(c) && c != '%'; };
  if (token.size() >= kShortestToken && absl::c_all_of(token, fits)) return token;
  return absl::InvalidArgumentError(
      "the token must have 16 or more ASCII characters, and no space or %; make one with `openssl "
      "rand -hex 32`");
}

void SetOwnAddress(OwnAddress own) {
  std::error_code ignored;
  if (!own.token_path.empty()) own.token_path = std::filesystem::absolute(own.token_path, ignored);
  const std::lock_guard lock(own_address_mutex);
  own_address = std::move(own);
}

Invocation InvocationOf(const std::string& name, const ConfigSources& sources) {
  const OwnAddress own = ReadOwnAddress();
  Invocation invocation = InvocationOf(sources);
  if (own.takes_changes) invocation.by_name = ArgumentsByName(name, own.address, own.token_path);
  invocation.relay_ends_at_gap = own.ends_at_gap;
  return invocation;
}

std::string CurlCommand(absl::string_view method, const std::string& name,
                        absl::string_view action) {
  const OwnAddress own = ReadOwnAddress();
  const std::string path = absl::StrCat("/connectors/", EncodeSegment(name), "/", action);
  if (!own.takes_changes)
    return absl::StrCat(method, " ", path, " (which needs walpost started with a token)");
  const std::string token = own.token_path.empty()
                                ? "${WALPOST_TOKEN:?}"
                                : absl::StrCat("$(cat ", ShellPath(own.token_path), ")");
  return absl::StrCat("`curl -X ", method,
                      own.has_token ? " -H \"Authorization: Bearer " + token + "\" " : " ",
                      ShellArgument(absl::StrCat("http://", own.address, path)), "`");
}

void CompleteCommands(const std::string& name, const ConfigSources& sources, Health& health) {
  if (HasCommands(health.problem) || HasCommands(health.cure)) {
    const Invocation invocation = InvocationOf(name, sources);
    health.problem = CompleteCommands(health.problem, invocation);
    health.cure = CompleteCommands(health.cure, invocation);
  }
  if (!absl::StrContains(health.cure, "/NAME/")) return;
  absl::StrReplaceAll({{"POST /connectors/NAME/restart", CurlCommand("POST", name, "restart")},
                       {"PUT /connectors/NAME/resume", CurlCommand("PUT", name, "resume")}},
                      &health.cure);
}

}  // namespace walpost
