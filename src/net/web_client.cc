#include "walpost/net/web_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr int kMostRedirects = 3;
constexpr int kStopCheckMs = 50;
constexpr size_t kMostHeaderBytes = 256 << 10;
// A parsed value takes about 100 bytes, however short its text.
constexpr size_t kMostReplyValues = 50'000;

using CurlLong = long;  // NOLINT(google-runtime-int): the type of libcurl's numbers.
using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

struct ReplyBuffer {
  std::string body;
  size_t limit = 0;
  bool overflowed = false;
};

size_t AppendToReply(char* data, size_t /*one*/, size_t size, void* opaque) {
  auto& buffer = *static_cast<ReplyBuffer*>(opaque);
  buffer.overflowed = buffer.body.size() + size > buffer.limit;
  if (buffer.overflowed) return 0;
  buffer.body.append(data, size);
  return size;
}

absl::StatusOr<HeaderList> ListHeaders(const NamedValues& headers) {
  // Without this libcurl waits a second for leave to send a long body.
  HeaderList list(curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    RETURN_IF_ERROR(CheckHeader(name, value));
    curl_slist_append(list.get(), absl::StrCat(name, value.empty() ? ";" : ": ", value).c_str());
  }
  return list;
}

void SetPem(CURL* easy, CURLoption option, const std::string& pem) {
  if (pem.empty()) return;
  curl_blob blob = {const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
  curl_easy_setopt(easy, option, &blob);
}

void SetTls(CURL* easy, const TlsOptions& tls) {
  curl_easy_setopt(easy, CURLOPT_SSLVERSION, CurlLong{CURL_SSLVERSION_TLSv1_2});
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, CurlLong{tls.check_host_name ? 2 : 0});
  // OpenSSL reads this variable for the other clients, but libcurl does not.
  if (const char* file = std::getenv("SSL_CERT_FILE")) curl_easy_setopt(easy, CURLOPT_CAINFO, file);
  // A trust store stands in place of the system's authorities, not beside them.
  if (!tls.trusted.empty()) curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  SetPem(easy, CURLOPT_CAINFO_BLOB, tls.trusted);
  SetPem(easy, CURLOPT_SSLCERT_BLOB, tls.chain);
  SetPem(easy, CURLOPT_SSLKEY_BLOB, tls.key);
  // With no password at all, OpenSSL would ask the terminal for one.
  curl_easy_setopt(easy, CURLOPT_KEYPASSWD, tls.key_password.c_str());
}

absl::StatusOr<CURLcode> RunTransfer(CURL* easy, WebConnection& connection, const Clock& clock) {
  // libcurl keeps open connections in its multi handle.
  if (connection.handle == nullptr) connection.handle = {curl_multi_init(), curl_multi_cleanup};
  CURLM* multi = connection.handle.get();
  CHECK(multi != nullptr);
  curl_multi_add_handle(multi, easy);
  const absl::Cleanup release = [&] { curl_multi_remove_handle(multi, easy); };
  while (!clock.stop_requested()) {
    int count = 0;
    if (curl_multi_perform(multi, &count) != CURLM_OK) return CURLE_OUT_OF_MEMORY;
    if (const CURLMsg* done = curl_multi_info_read(multi, &count)) return done->data.result;
    curl_multi_poll(multi, nullptr, 0, kStopCheckMs, nullptr);
  }
  return StopRequested();
}

// libcurl's detailed messages can quote the URL or the reply, so only its fixed texts are used.
absl::Status TransferFault(CURLcode code, const std::string& origin, const WebRequest& request) {
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return NoAnswer(origin, " did not answer within ", absl::FormatDuration(request.timeout));
    case CURLE_PEER_FAILED_VERIFICATION:
      return absl::PermissionDeniedError(
          absl::StrCat("the certificate of ", origin,
                       " is expired, for another host, or not signed by a trusted authority; "
                       "check the host name and the trust store"));
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
      return absl::InvalidArgumentError(absl::StrCat("cannot use the certificates for ", origin,
                                                     "; check the stores and the key's password"));
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
      return NoAnswer(origin, " does not answer in HTTP; check the scheme and the port");
    default:
      return NoAnswer("no answer from ", origin, ": ", curl_easy_strerror(code));
  }
}

// One request and its reply. `redirect` gets the URL that the reply points to, if any.
absl::StatusOr<WebReply> Exchange(const WebRequest& request, const std::string& url,
                                  const std::string& origin, absl::Duration timeout,
                                  const Clock& clock, std::string& redirect) {
  ASSIGN_OR_RETURN(const HeaderList headers, ListHeaders(request.headers));
  ReplyBuffer buffer = {.limit = request.max_reply_bytes};
  ReplyBuffer header_lines = {.limit = kMostHeaderBytes};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                   curl_easy_cleanup);
  CURL* easy = handle.get();
  CHECK(easy != nullptr);
  curl_easy_setopt(easy, CURLOPT_URL, url.c_str());
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "walpost/" WALPOST_VERSION);
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, CurlLong{CURL_HTTP_VERSION_1_1});
  if (request.http2 && absl::StartsWith(origin, "https:")) {
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, CurlLong{CURL_HTTP_VERSION_2TLS});
  } else if (request.http2) {
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, CurlLong{CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE});
    // libcurl 7.88 fails the second request on such a connection.
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, CurlLong{1});
  }
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, CurlLong{1});
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, CurlLong{1});
  // Otherwise giving up waits for a name look-up that hangs.
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, CurlLong{1});
  curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS,
                   std::max<CurlLong>(1, absl::ToInt64Milliseconds(timeout)));
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, AppendToReply);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &buffer);
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, AppendToReply);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, &header_lines);
  if (!request.proxy_from_environment) {
    curl_easy_setopt(easy, CURLOPT_PROXY, request.proxy.c_str());
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
  }
  if (request.method != "GET") {
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, static_cast<CurlLong>(request.body.size()));
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.data());
  }
  SetTls(easy, request.tls);

  WebConnection own;
  ASSIGN_OR_RETURN(const CURLcode code,
                   RunTransfer(easy, request.connection ? *request.connection : own, clock));
  if (buffer.overflowed || header_lines.overflowed) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the reply of ", origin, " is larger than the limit of ",
        buffer.overflowed ? buffer.limit : header_lines.limit, " bytes; is it the right address?"));
  }
  if (code != CURLE_OK) return TransferFault(code, origin, request);
  CurlLong status = 0;
  const char* location = nullptr;
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(easy, CURLINFO_REDIRECT_URL, &location);
  redirect = location == nullptr ? "" : location;
  return WebReply{static_cast<int>(status), std::move(buffer.body), std::move(header_lines.body)};
}

}  // namespace

absl::string_view WebReply::Header(absl::string_view name) const {
  absl::string_view value;
  for (const absl::string_view line : absl::StrSplit(header_lines, '\n')) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    if (absl::EqualsIgnoreCase(parts.first, name)) value = absl::StripAsciiWhitespace(parts.second);
  }
  return value;
}

absl::Status CheckHeader(absl::string_view name, absl::string_view value) {
  const auto is_name = [](char c) { return absl::ascii_isgraph(c) && c != ':' && c != ';'; };
  if (name.empty() || !std::all_of(name.begin(), name.end(), is_name))
    return absl::InvalidArgumentError("an HTTP header's name is empty, or not one word");
  if (std::none_of(value.begin(), value.end(), absl::ascii_iscntrl)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the value for the HTTP header ", name,
                                                 " holds a line break or a control character"));
}

absl::StatusOr<WebReply> Fetch(const WebRequest& request, const Clock& clock) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) return absl::InternalError("libcurl cannot start");
  ASSIGN_OR_RETURN(const UrlParts parts, SplitUrl(request.url));
  const std::string origin = parts.Origin();
  const absl::Time deadline = clock.Now() + request.timeout;
  std::string url = request.url;
  for (int i = 0; i <= kMostRedirects; ++i) {
    std::string redirect;
    ASSIGN_OR_RETURN(WebReply reply,
                     Exchange(request, url, origin, deadline - clock.Now(), clock, redirect));
    if (redirect.empty()) return reply;
    const absl::StatusOr<UrlParts> next = SplitUrl(redirect);
    if (!next.ok() || next->Origin() != origin) {
      return absl::FailedPreconditionError(
          absl::StrCat(origin, " redirects to ", next.ok() ? next->Origin() : "another scheme",
                       ", and walpost takes no login to another server; name that one instead"));
    }
    url = redirect;
  }
  return absl::FailedPreconditionError(
      absl::StrCat(origin, " redirects more than ", kMostRedirects, " times; check the URL"));
}

absl::StatusOr<JsonValue> ReadJsonObject(const WebReply& reply, absl::string_view service) {
  absl::StatusOr<JsonValue> value = ParseJson(reply.body, {.max_values = kMostReplyValues});
  if (value.ok() && value->kind == JsonValue::Kind::kObject) return value;
  return NoAnswer("the reply of ", service, " (HTTP ", reply.status,
                  ") is not a JSON object of a usable size; is it the right address?");
}

std::string UrlParts::Origin() const {
  return absl::StrCat(scheme, "://", host, port.empty() ? "" : ":", port);
}

absl::StatusOr<UrlParts> SplitUrl(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    std::string copy = text == nullptr ? "" : text;
    curl_free(text);
    return copy;
  };
  if (url.find('\0') == std::string::npos &&
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_PATH_AS_IS) == CURLUE_OK) {
    UrlParts parts = {part(CURLUPART_SCHEME), absl::AsciiStrToLower(part(CURLUPART_HOST)),
                      part(CURLUPART_PORT), part(CURLUPART_PATH)};
    if (parts.scheme == "http" || parts.scheme == "https") return parts;
  }
  return absl::InvalidArgumentError("must be a URL that starts with http:// or https://");
}

std::string UrlEncode(absl::string_view text) {
  std::string out;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~') {
      out.push_back(c);
    } else {
      absl::StrAppendFormat(&out, "%%%02X", static_cast<uint8_t>(c));
    }
  }
  return out;
}

std::string UrlDecode(absl::string_view text) {
  int size_bytes = 0;
  const std::unique_ptr<char, decltype(&curl_free)> decoded(
      curl_easy_unescape(nullptr, std::string(text).c_str(), 0, &size_bytes), curl_free);
  CHECK(decoded != nullptr);
  return std::string(decoded.get(), size_bytes);
}

std::string FormEncode(const NamedValues& fields) {
  return absl::StrJoin(fields, "&", [](std::string* out, const auto& field) {
    absl::StrAppend(out, UrlEncode(field.first), "=", UrlEncode(field.second));
  });
}

std::string BasicLogin(absl::string_view user, absl::string_view password) {
  return absl::StrCat("Basic ", absl::Base64Escape(absl::StrCat(user, ":", password)));
}

}  // namespace walpost
