#include "walpost/secrets/aws_signer.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr char kAlgorithm[] = "AWS4-HMAC-SHA256";

std::string HexSha256(absl::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  EVP_Digest(text.data(), text.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
             EVP_sha256(), nullptr);
  return absl::BytesToHexString(digest);
}

std::string HmacSha256(absl::string_view key, absl::string_view text) {
  std::string mac(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       reinterpret_cast<unsigned char*>(mac.data()), nullptr);
  return mac;
}

class Signature {
 public:
  Signature(absl::string_view service, const AwsSigning& signing)
      : time_(absl::FormatTime("%Y%m%dT%H%M%SZ", signing.now, absl::UTCTimeZone())),
        scope_{time_.substr(0, 8), signing.region, std::string(service), "aws4_request"},
        keys_(signing.keys) {}

  const std::string& time() const { return time_; }
  std::string Credential() const { return absl::StrCat(keys_.id, "/", absl::StrJoin(scope_, "/")); }

  // `target` is the method, the path and the sorted query, a line each. `headers` are sorted.
  std::string Of(absl::string_view target, const NamedValues& headers,
                 absl::string_view body) const {
    const std::string request =
        absl::StrCat(target, "\n", absl::StrJoin(headers, "\n", absl::PairFormatter(":")), "\n\n",
                     NamesOf(headers), "\n", HexSha256(body));
    std::string key = "AWS4" + keys_.secret;
    for (const std::string& part : scope_) key = HmacSha256(key, part);
    return absl::BytesToHexString(
        HmacSha256(key, absl::StrCat(kAlgorithm, "\n", time_, "\n", absl::StrJoin(scope_, "/"),
                                     "\n", HexSha256(request))));
  }

  static std::string NamesOf(const NamedValues& headers) {
    return absl::StrJoin(headers, ";",
                         [](std::string* out, const auto& header) { *out += header.first; });
  }

 private:
  std::string time_;
  std::vector<std::string> scope_;
  const AwsKeys& keys_;
};

// The URL without its scheme. The parameters stay in the order that AWS's own signers give them.
std::string Presign(const std::string& host, NamedValues query, absl::string_view service,
                    absl::Duration lifetime, const AwsSigning& signing) {
  const Signature signature(service, signing);
  query.insert(query.end(), {{"X-Amz-Algorithm", kAlgorithm},
                             {"X-Amz-Credential", signature.Credential()},
                             {"X-Amz-Date", signature.time()},
                             {"X-Amz-Expires", absl::StrCat(absl::ToInt64Seconds(lifetime))},
                             {"X-Amz-SignedHeaders", "host"}});
  if (!signing.keys.session_token.empty())
    query.emplace_back("X-Amz-Security-Token", signing.keys.session_token);
  NamedValues sorted = query;
  std::sort(sorted.begin(), sorted.end());
  return absl::StrCat(host, "/?", FormEncode(query), "&X-Amz-Signature=",
                      signature.Of("GET\n/\n" + FormEncode(sorted), {{"host", host}}, ""));
}

}  // namespace

absl::Status SignAwsRequest(WebRequest& request, absl::string_view service,
                            const AwsSigning& signing) {
  const absl::StatusOr<UrlParts> url = SplitUrl(request.url);
  if (!url.ok()) return Annotate(url.status(), absl::StrCat("the endpoint of ", service));
  const Signature signature(service, signing);
  NamedValues& headers = request.headers;
  headers.emplace_back("host", url->Origin().substr(url->scheme.size() + 3));
  headers.emplace_back("x-amz-date", signature.time());
  if (!signing.keys.session_token.empty())
    headers.emplace_back("x-amz-security-token", signing.keys.session_token);
  std::sort(headers.begin(), headers.end());
  const std::string target = absl::StrCat(request.method, "\n", url->path, "\n");
  headers.emplace_back("authorization",
                       absl::StrCat(kAlgorithm, " Credential=", signature.Credential(),
                                    ", SignedHeaders=", Signature::NamesOf(headers),
                                    ", Signature=", signature.Of(target, headers, request.body)));
  return absl::OkStatus();
}

std::string RdsToken(const std::string& address, const std::string& user, absl::Duration lifetime,
                     const AwsSigning& signing) {
  return Presign(address, {{"Action", "connect"}, {"DBUser", user}}, "rds-db", lifetime, signing);
}

std::string MskToken(const AwsSigning& signing) {
  const std::string url =
      Presign(absl::StrCat("kafka.", signing.region, ".amazonaws.com"),
              {{"Action", "kafka-cluster:Connect"}}, "kafka-cluster", kMskTokenLifetime, signing);
  return absl::WebSafeBase64Escape(
      absl::StrCat("https://", url, "&User-Agent=", UrlEncode("walpost/" WALPOST_VERSION)));
}

}  // namespace walpost
