#include <set>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/registry/registry_calls.h"

namespace walpost {
namespace {

constexpr size_t kMostSearchedVersions = 500;
constexpr size_t kMostReferencedSchemas = 500;

class ApicurioCalls final : public RegistryCalls {
 public:
  ApicurioCalls(const RegistrySettings& settings, RegistryClient& client)
      : is_v2_(settings.api == RegistryApi::kApicurio2),
        content_ids_(settings.content_ids),
        type_(settings.is_avro ? "AVRO" : "KCONNECT"),
        canonical_(settings.normalize ? "true" : "false"),
        client_(client) {}

  absl::StatusOr<std::optional<Version>> Find(const Offer& offer) override {
    if (!offer.references.empty()) return FindWithReferences(offer);
    // Version 2 of Apicurio's client always looks for the canonical form.
    const std::string path =
        is_v2_ ? PathOf(offer.subject) + "/meta?canonical=true"
               : "/search/versions?" + FormEncode({{"groupId", offer.subject.group},
                                                   {"artifactId", offer.subject.name},
                                                   {"artifactType", type_},
                                                   {"canonical", canonical_},
                                                   {"orderby", "globalId"},
                                                   {"order", "desc"}});
    ASSIGN_OR_RETURN(const WebReply reply, client_.Send({"POST", path, offer.text}));
    if (IsMissing(reply)) return std::nullopt;
    ASSIGN_OR_RETURN(const JsonValue found, client_.Read(reply));
    if (is_v2_) return ReadVersion(found);
    ASSIGN_OR_RETURN(const std::vector<JsonValue> versions, UsableVersions(found));
    if (versions.empty()) return std::nullopt;
    return ReadVersion(versions.front());
  }

  absl::StatusOr<Version> Register(const Offer& offer) override {
    if (!offer.references.empty()) {
      ASSIGN_OR_RETURN(const std::optional<Version> known, FindWithReferences(offer));
      if (known) return *known;
    }
    const std::string path = absl::StrCat(
        "/groups/", UrlEncode(offer.subject.group), "/artifacts?canonical=", canonical_,
        "&ifExists=", is_v2_ ? "RETURN_OR_UPDATE" : "FIND_OR_CREATE_VERSION");
    const Json creation =
        Json::Object({{"artifactId", offer.subject.name},
                      {"artifactType", type_},
                      {"firstVersion", Json::Object({{"content", ContentOf(offer)}})}});
    ASSIGN_OR_RETURN(const WebReply reply,
                     client_.Send(is_v2_ ? InVersion2("POST", path, offer)
                                         : RegistryRequest{"POST", path, creation.text()}));
    ASSIGN_OR_RETURN(const JsonValue made, client_.Read(reply));
    const JsonValue* version = made.Find("version");
    return ReadVersion(is_v2_ || version == nullptr ? made : *version);
  }

  absl::Status Test(const Offer& offer) override {
    const std::string path = PathOf(offer.subject);
    ASSIGN_OR_RETURN(
        const WebReply reply,
        client_.Send(is_v2_
                         ? InVersion2("PUT", path + "/test", offer)
                         : RegistryRequest{"POST", path + "/versions?dryRun=true",
                                           Json::Object({{"content", ContentOf(offer)}}).text()}));
    return reply.ok() || IsMissing(reply) ? absl::OkStatus() : client_.Refusal(reply);
  }

  absl::StatusOr<Version> Get(const Subject& subject, const std::string& which,
                              bool whole) override {
    ASSIGN_OR_RETURN(const JsonValue found, Describe(subject, which));
    ASSIGN_OR_RETURN(Version version, ReadVersion(found));
    ASSIGN_OR_RETURN(const std::string path, PathOfContent(found));
    const char* query = is_v2_ ? "?dereference=true" : "?references=DEREFERENCE";
    ASSIGN_OR_RETURN(version.text, TextAt(whole ? path + query : path));
    return version;
  }

  absl::StatusOr<std::vector<std::string>> TextsOf(int64_t id) override {
    std::set<std::string> seen;
    std::vector<std::string> texts;
    RETURN_IF_ERROR(Collect(absl::StrCat(content_ids_ ? "/ids/contentIds/" : "/ids/globalIds/", id),
                            seen, texts));
    return texts;
  }

 private:
  using Coordinates = std::tuple<std::string, std::string, std::string>;

  static std::string PathOf(const Subject& subject) {
    return absl::StrCat("/groups/", UrlEncode(subject.group), "/artifacts/",
                        UrlEncode(subject.name));
  }

  static bool IsMissing(const WebReply& reply) {
    return reply.status == kHttpNotFound && ReadJsonObject(reply, "").ok();
  }

  static Json ContentOf(const Offer& offer, bool with_type = true) {
    std::vector<Json> references;
    references.reserve(offer.references.size());
    for (const Reference& reference : offer.references) {
      references.push_back(Json::Object({{"groupId", reference.subject.group},
                                         {"artifactId", reference.subject.name},
                                         {"version", reference.label},
                                         {"name", reference.subject.name}}));
    }
    Json::Members members = {{"content", offer.text}, {"references", Json::Array(references)}};
    if (with_type) members.emplace_back("contentType", "application/json");
    return Json::Object(members);
  }

  RegistryRequest InVersion2(const char* method, const std::string& path,
                             const Offer& offer) const {
    RegistryRequest request = {
        method,
        path,
        offer.text,
        {{"X-Registry-ArtifactId", offer.subject.name}, {"X-Registry-ArtifactType", type_}}};
    if (offer.references.empty()) return request;
    request.body = ContentOf(offer, /*with_type=*/false).text();
    request.headers.emplace_back("Content-Type", "application/create.extended+json");
    return request;
  }

  absl::StatusOr<Version> ReadVersion(const JsonValue& found) const {
    ASSIGN_OR_RETURN(const int64_t id,
                     client_.ReadId(found, content_ids_ ? "contentId" : "globalId"));
    return Version{id, found.Text("version")};
  }

  absl::StatusOr<std::string> PathOfContent(const JsonValue& version) const {
    ASSIGN_OR_RETURN(const int64_t id, client_.ReadId(version, "globalId"));
    return absl::StrCat("/ids/globalIds/", id);
  }

  absl::StatusOr<std::vector<JsonValue>> UsableVersions(const JsonValue& list) const {
    const JsonValue* versions = list.Find("versions");
    if (versions == nullptr) return NoAnswer("the reply of ", client_.name(), " has no `versions`");
    std::vector<JsonValue> usable;
    absl::c_copy_if(versions->children, std::back_inserter(usable),
                    [](const JsonValue& version) { return version.Text("state") != "DISABLED"; });
    return usable;
  }

  absl::StatusOr<JsonValue> Describe(const Subject& subject, const std::string& which) {
    const std::string version = "/versions/" + (which.empty() ? "branch=latest" : UrlEncode(which));
    const std::string path = absl::StrCat(PathOf(subject), is_v2_ && which.empty() ? "" : version,
                                          is_v2_ ? "/meta" : "");
    ASSIGN_OR_RETURN(const WebReply reply, client_.Send({.path = path}));
    return client_.Read(reply);
  }

  absl::StatusOr<std::string> TextAt(const std::string& path) {
    ASSIGN_OR_RETURN(WebReply reply, client_.Send({.path = path}));
    if (!reply.ok()) return client_.Refusal(reply);
    if (reply.body.empty()) return NoAnswer("the reply of ", client_.name(), " has no schema");
    return std::move(reply.body);
  }

  absl::StatusOr<std::set<Coordinates>> ReferencesAt(const std::string& path) {
    ASSIGN_OR_RETURN(WebReply reply, client_.Send({.path = path + "/references"}));
    if (reply.ok()) reply.body = absl::StrCat("{\"all\":", reply.body, "}");
    ASSIGN_OR_RETURN(const JsonValue list, client_.Read(reply));
    std::set<Coordinates> references;
    for (const JsonValue& each : list.children.front().children) {
      const std::string group = each.Text("groupId");
      references.emplace(group.empty() ? "default" : group, each.Text("artifactId"),
                         each.Text("version"));
    }
    return references;
  }

  // The registry's own search minds the order of references, which Apicurio's client takes from a
  // hash table. Left to it, a schema that Debezium has registered would get a second version.
  absl::StatusOr<std::optional<Version>> FindWithReferences(const Offer& offer) {
    const std::string path =
        absl::StrCat(PathOf(offer.subject), "/versions?limit=", kMostSearchedVersions,
                     is_v2_ ? "" : "&orderby=globalId&order=desc");
    ASSIGN_OR_RETURN(const WebReply reply, client_.Send({.path = path}));
    if (IsMissing(reply)) return std::nullopt;
    ASSIGN_OR_RETURN(const JsonValue list, client_.Read(reply));
    ASSIGN_OR_RETURN(std::vector<JsonValue> versions, UsableVersions(list));
    versions.resize(std::min(versions.size(), kMostSearchedVersions));
    std::set<Coordinates> wanted;
    for (const Reference& reference : offer.references)
      wanted.emplace(reference.subject.group, reference.subject.name, reference.label);
    for (const JsonValue& version : versions) {
      ASSIGN_OR_RETURN(const std::string content, PathOfContent(version));
      ASSIGN_OR_RETURN(const std::set<Coordinates> references, ReferencesAt(content));
      if (references != wanted) continue;
      ASSIGN_OR_RETURN(const std::string text, TextAt(content));
      if (text == offer.text) return ReadVersion(version);
    }
    return std::nullopt;
  }

  absl::Status Collect(const std::string& path, std::set<std::string>& seen,
                       std::vector<std::string>& texts) {
    if (!seen.insert(path).second) return absl::OkStatus();
    if (seen.size() > kMostReferencedSchemas) return TableFault("it refers to too many others");
    ASSIGN_OR_RETURN(const std::set<Coordinates> references, ReferencesAt(path));
    for (const auto& [group, name, label] : references) {
      ASSIGN_OR_RETURN(const JsonValue version, Describe({group, name}, label));
      ASSIGN_OR_RETURN(const std::string inner, PathOfContent(version));
      RETURN_IF_ERROR(Collect(inner, seen, texts));
    }
    ASSIGN_OR_RETURN(texts.emplace_back(), TextAt(path));
    return absl::OkStatus();
  }

  bool is_v2_;
  bool content_ids_;
  std::string type_;
  std::string canonical_;
  RegistryClient& client_;
};

}  // namespace

std::unique_ptr<RegistryCalls> MakeApicurioCalls(const RegistrySettings& settings,
                                                 RegistryClient& client) {
  return std::make_unique<ApicurioCalls>(settings, client);
}

}  // namespace walpost
