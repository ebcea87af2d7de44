#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "walpost/http/server.h"

namespace walpost {

absl::StatusOr<ListenAddress> ListenAddress::Parse(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const size_t colon = text.rfind(':');
  absl::string_view host = colon == absl::string_view::npos ? "127.0.0.1" : text.substr(0, colon);
  const bool bracketed = absl::StartsWith(host, "[") && absl::EndsWith(host, "]");
  if (bracketed) host = host.substr(1, host.size() - 2);
  ListenAddress address = {host.empty() ? "0.0.0.0" : std::string(host)};
  if (!absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65535 || (!bracketed && absl::StrContains(host, ':'))) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--listen takes HOST:PORT, such as 127.0.0.1:8083 or [::1]:8083, not '", text, "'"));
  }
  return address;
}

std::string ListenAddress::ToString() const {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

std::string EncodeSegment(absl::string_view text) {
  std::string segment;
  for (const unsigned char c : text) {
    const bool plain = absl::ascii_isalnum(c) || absl::StrContains("-._~", static_cast<char>(c));
    segment += plain ? std::string(1, static_cast<char>(c)) : absl::StrFormat("%%%02X", c);
  }
  return segment;
}

std::string DecodeSegment(absl::string_view segment) {
  std::string decoded;
  for (size_t i = 0; i < segment.size(); ++i) {
    const absl::string_view digits = segment.substr(i + 1, 2);
    uint8_t byte = 0;
    const bool escape =
        segment[i] == '%' &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() == 2;
    decoded += escape ? static_cast<char>(byte) : segment[i];
    if (escape) i += 2;
  }
  return decoded;
}

HttpReply HttpReply::OfJson(const Json& json, int status) {
  return {status, "application/json", json.text()};
}

HttpReply HttpReply::Error(int status, absl::string_view message) {
  return OfJson(Json::Object({{"error_code", status}, {"message", message}}), status);
}

}  // namespace walpost
