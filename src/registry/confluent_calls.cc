#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/registry/registry_calls.h"

namespace walpost {
namespace {

class ConfluentCalls final : public RegistryCalls {
 public:
  ConfluentCalls(const RegistrySettings& settings, RegistryClient& client)
      : normalize_(settings.normalize ? "?normalize=true" : "?normalize=false"), client_(client) {}

  absl::StatusOr<std::optional<Version>> Find(const Offer& offer) override {
    ASSIGN_OR_RETURN(const WebReply reply, Post(PathOf(offer.subject) + normalize_, offer));
    if (IsMissing(reply)) return std::nullopt;
    return ReadVersion(reply);
  }

  absl::StatusOr<Version> Register(const Offer& offer) override {
    ASSIGN_OR_RETURN(const WebReply reply,
                     Post(absl::StrCat(PathOf(offer.subject), "/versions", normalize_), offer));
    return ReadVersion(reply);
  }

  absl::Status Test(const Offer& offer) override {
    // With no version named, the subject's own rule says which ones count.
    ASSIGN_OR_RETURN(
        const WebReply reply,
        Post(absl::StrCat("/compatibility", PathOf(offer.subject), "/versions", normalize_),
             offer));
    if (IsMissing(reply)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const JsonValue verdict, client_.Read(reply));
    if (verdict.Text("is_compatible") == "true") return absl::OkStatus();
    return TableFault(client_.name(), " finds it incompatible");
  }

  absl::StatusOr<Version> Get(const Subject& subject, const std::string& which,
                              bool /*whole*/) override {
    const std::string path = which.empty() ? PathOf(subject) + "/versions/latest"
                                           : absl::StrCat("/schemas/ids/", UrlEncode(which),
                                                          "?subject=", UrlEncode(subject.name));
    ASSIGN_OR_RETURN(const WebReply reply, client_.Send({.path = path}));
    ASSIGN_OR_RETURN(const JsonValue found, client_.Read(reply));
    Version version = {.text = found.Text("schema")};
    if (version.text.empty()) return NoAnswer("the reply of ", client_.name(), " has no `schema`");
    if (absl::SimpleAtoi(which, &version.id)) return version;
    ASSIGN_OR_RETURN(version.id, client_.ReadId(found, "id"));
    return version;
  }

  absl::StatusOr<std::vector<std::string>> TextsOf(int64_t id) override {
    ASSIGN_OR_RETURN(const WebReply reply,
                     client_.Send({.path = absl::StrCat("/schemas/ids/", id)}));
    ASSIGN_OR_RETURN(const JsonValue found, client_.Read(reply));
    return std::vector<std::string>{found.Text("schema")};
  }

 private:
  static std::string PathOf(const Subject& subject) {
    return "/subjects/" + UrlEncode(subject.name);
  }

  // A wrong URL gives 404 too, but not with one of the codes 40401 to 40499.
  bool IsMissing(const WebReply& reply) const {
    if (reply.status != kHttpNotFound) return false;
    const absl::StatusOr<JsonValue> error = ReadJsonObject(reply, "");
    return error.ok() && client_.ReadId(*error, "error_code").value_or(0) / 100 == kHttpNotFound;
  }

  absl::StatusOr<WebReply> Post(const std::string& path, const Offer& offer) {
    return client_.Send(
        {"POST", path, Json::Object({{"schema", offer.text}, {"schemaType", "AVRO"}}).text()});
  }

  absl::StatusOr<Version> ReadVersion(const WebReply& reply) const {
    ASSIGN_OR_RETURN(const JsonValue found, client_.Read(reply));
    ASSIGN_OR_RETURN(const int64_t id, client_.ReadId(found, "id"));
    return Version{id};
  }

  std::string normalize_;
  RegistryClient& client_;
};

}  // namespace

std::unique_ptr<RegistryCalls> MakeConfluentCalls(const RegistrySettings& settings,
                                                  RegistryClient& client) {
  return std::make_unique<ConfluentCalls>(settings, client);
}

}  // namespace walpost
