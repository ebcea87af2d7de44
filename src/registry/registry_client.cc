#include "walpost/registry/registry_client.h"

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/config/keys.h"

namespace walpost {
namespace {

constexpr size_t kQuotedReplyBytes = 240;
constexpr int kUnauthorized = 401;

// The password in scheme://user:password@host, as it is written there.
std::string PasswordInUrl(const std::string& url) {
  const size_t colon = url.find(':', url.find("://") + 1);
  const size_t at = url.rfind('@');
  return at == std::string::npos || colon > at ? "" : url.substr(colon + 1, at - colon - 1);
}

// The login and the trust are read again. Where they are used stays as it was checked at first.
RegistrySettings WithFreshSecrets(RegistrySettings settings, const Credentials& credentials,
                                  const Clock& clock) {
  const std::string prefix = settings.options.FullKey("");
  Properties values = settings.options.Written();
  for (const auto& [key, value] : credentials.Read(prefix, clock).values) {
    const auto written = values.find(prefix + key);
    if (written == values.end()) continue;
    const auto has = [&](absl::string_view word) {
      return absl::StrContains(written->first, word);
    };
    if (IsSecretKey(written->first) || written->first == settings.url_key || has(".username") ||
        has(".client") || has(".keystore.") || has(".truststore.") || has(".tls.certificates")) {
      written->second = value;
    }
  }
  const Options all(values);
  settings.options = all.Scope(prefix);
  // A URL may have the login in it.
  const std::vector<std::string> urls = all.List(settings.url_key);
  const auto origin = [](const std::string& url) {
    return SplitUrl(url).value_or(UrlParts()).Origin();
  };
  for (size_t i = 0; i < std::min(urls.size(), settings.urls.size()); ++i) {
    if (origin(urls[i]) == origin(settings.urls[i])) settings.urls[i] = urls[i];
  }
  return settings;
}

}  // namespace

absl::StatusOr<WebReply> RegistryClient::Send(const RegistryRequest& request) {
  absl::StatusOr<WebReply> reply = SendOnce(request);
  for (size_t tried = 1; !reply.ok() && Classify(reply.status()) != Fault::kStop; ++tried) {
    if (tried == settings_.urls.size()) break;
    url_ = (url_ + 1) % settings_.urls.size();
    reply = SendOnce(request);
  }
  was_let_in_ |= reply.ok();
  if (was_let_in_ && Classify(reply.status()) == Fault::kFatal)
    return Reclassify(reply.status(), Fault::kNoAnswer);
  return reply;
}

absl::StatusOr<WebReply> RegistryClient::SendOnce(const RegistryRequest& request) {
  // Requests are few, and files and secrets may have been renewed since the last.
  const RegistrySettings fresh = WithFreshSecrets(settings_, credentials_, clock_);
  ASSIGN_OR_RETURN(RegistryLogin login, ReadRegistryLogin(fresh, /*with_files=*/true));
  WebRequest& web = login.request;
  if (login.oauth) {
    if (clock_.Now() >= renew_token_at_) {
      const absl::StatusOr<AccessToken> token = FetchClientToken(*login.oauth, clock_);
      if (!token.ok()) return Annotate(token.status(), "no token for " + name());
      token_ = token->value;
      renew_token_at_ = clock_.Now() + token->lifetime / 2;
    }
    web.headers.emplace_back("Authorization", "Bearer " + token_);
  }
  secrets_ = std::move(login.secrets);
  secrets_.insert(secrets_.end(), {token_, PasswordInUrl(fresh.urls[url_])});
  web.method = request.method;
  web.url = absl::StrCat(absl::StripSuffix(fresh.urls[url_], "/"), request.path);
  web.body = request.body;
  absl::c_copy(request.headers, std::back_inserter(web.headers));
  const auto is_type = [](const auto& header) { return header.first == "Content-Type"; };
  if (request.method != "GET" && absl::c_none_of(web.headers, is_type)) {
    web.headers.emplace_back("Content-Type", settings_.api == RegistryApi::kConfluent
                                                 ? "application/vnd.schemaregistry.v1+json"
                                                 : "application/json");
  }
  absl::StatusOr<WebReply> reply = Fetch(web, clock_);
  // An oversized reply is most likely a proxy's, and passes as a garbled one does.
  if (absl::IsResourceExhausted(reply.status()))
    reply = Reclassify(reply.status(), Fault::kNoAnswer);
  if (!reply.ok()) return Annotate(reply.status(), "the schema registry");
  if (reply->is_transient()) return NoAnswer(name(), " answers with HTTP status ", reply->status);
  if (reply->status != kUnauthorized) {
    // If something else answers in the registry's place, the next address gets its turn.
    if (!reply->ok() && !ReadJsonObject(*reply, name()).ok()) return Refusal(*reply);
    return reply;
  }
  renew_token_at_ = absl::InfinitePast();
  return MakeFault(Fault::kFatal, absl::StrCat(name(),
                                               " refuses the login (HTTP status 401); check the "
                                               "credentials beside `",
                                               settings_.url_key, "`"));
}

absl::StatusOr<JsonValue> RegistryClient::Read(const WebReply& reply) const {
  if (!reply.ok()) return Refusal(reply);
  return ReadJsonObject(reply, name());
}

absl::Status RegistryClient::Refusal(const WebReply& reply) const {
  // Only a registry's own words are quoted. Any other reply is a proxy's, or another service's.
  const absl::StatusOr<JsonValue> error = ReadJsonObject(reply, name());
  if (!error.ok()) {
    return NoAnswer(name(), " answers with HTTP status ", reply.status,
                    ", and not as a registry does; check `", settings_.url_key, "`");
  }
  std::string said = error->Text("message");
  if (said.empty()) said = error->Text("title");
  for (const std::string& secret : secrets_) {
    if (!secret.empty()) absl::StrReplaceAll({{secret, "********"}}, &said);
  }
  if (const size_t login = said.find("Basic "); login != std::string::npos)
    said = said.substr(0, login) + "Basic ********";
  return TableFault(name(), " answers with HTTP status ", reply.status, said.empty() ? "" : ": ",
                    absl::CEscape(said.substr(0, kQuotedReplyBytes)));
}

absl::StatusOr<int64_t> RegistryClient::ReadId(const JsonValue& object,
                                               absl::string_view member) const {
  const JsonValue* found = object.Find(member);
  const int64_t id = found == nullptr ? -1 : found->Integer<int64_t>().value_or(-1);
  if (id < 0) return NoAnswer("the reply of ", name(), " has no valid `", member, "`");
  return id;
}

std::string RegistryClient::name() const {
  return "the schema registry at " + SplitUrl(settings_.urls[url_]).value_or(UrlParts()).Origin();
}

}  // namespace walpost
