#include "walpost/registry/registries.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/memo.h"
#include "walpost/base/status.h"
#include "walpost/convert/avro_type.h"
#include "walpost/registry/registry_calls.h"

namespace walpost {
namespace {

constexpr absl::Duration kShortestRest = absl::Milliseconds(200);
constexpr size_t kMostFindings = 1000;

std::string QuestionKey(const Subject& subject, const SchemaText& schema) {
  std::string key = absl::StrCat(subject.group, "\n", subject.name, "\n", schema.text, "\n");
  for (const SchemaText& inner : schema.references) key += QuestionKey({}, inner);
  return key;
}

}  // namespace

class Registries::Remote final : public SchemaRegistry {
 public:
  Remote(Registries& owner, RegistrySettings settings)
      : owner_(owner),
        settings_(std::move(settings)),
        client_(settings_, owner.credentials_, owner.clock_),
        calls_(settings_.api == RegistryApi::kConfluent ? MakeConfluentCalls(settings_, client_)
                                                        : MakeApicurioCalls(settings_, client_)) {}

  RegistryUse use() const override { return owner_.use_; }

  absl::StatusOr<RegisteredSchema> Resolve(const Subject& subject,
                                           const SchemaText& schema) override {
    if (use() == RegistryUse::kNone) return NoAnswer("the schema registry is not asked here");
    was_asked_ = true;
    const std::string key = QuestionKey(subject, schema);
    if (const int64_t* id = ids_.Find(key)) return RegisteredSchema{*id, ""};
    // Whoever asks again at once gets the last failure, for as long as it took to get. So a
    // registry that hangs does not take all of the time of a stream that needs it only for
    // heartbeats.
    const absl::Time start = owner_.clock_.Now();
    if (start < rest_until_ && (!HoldsStream(failure_) || key == failed_key_)) return failure_;
    absl::StatusOr<RegisteredSchema> answer = Ask(subject, schema);
    if (answer.ok()) {
      if (answer->text.empty() && !answer->is_placeholder) ids_.Add(key, answer->id);
      Note(absl::StrCat("the subject ", subject.name,
                        answer->is_placeholder ? " will take a new schema"
                                               : absl::StrCat(" has the schema, as ", answer->id)),
           /*is_fault=*/false);
      return answer;
    }
    failure_ = answer.status();
    failed_key_ = key;
    const absl::Time end = owner_.clock_.Now();
    rest_until_ = end + std::max(end - start, kShortestRest);
    Note(failure_.message(), /*is_fault=*/true);
    return answer;
  }

  absl::StatusOr<std::vector<std::string>> TextsOf(int64_t id) override {
    return calls_->TextsOf(id);
  }

  void ProbeIfUnasked() {
    if (was_asked_ || use() == RegistryUse::kNone) return;
    const auto found = calls_->Find({{"default", "walpost-check"}, "\"null\"", {}});
    // We need not have a right to that subject.
    const bool answers = found.ok() || HoldsStream(found.status());
    Note(answers ? client_.name() + " answers" : std::string(found.status().message()), !answers);
  }

 private:
  using Choice = RegistrySettings::Choice;
  using Version = RegistryCalls::Version;

  void Note(absl::string_view finding, bool is_fault) {
    if (use() == RegistryUse::kPreview && (is_fault || owner_.findings_.size() < kMostFindings))
      owner_.findings_.emplace(finding, is_fault);
  }

  absl::StatusOr<RegisteredSchema> Ask(const Subject& subject, const SchemaText& schema) {
    if (settings_.choice == Choice::kLatest || settings_.choice == Choice::kFixed) {
      const absl::StatusOr<Version> given = calls_->Get(subject, settings_.version, /*whole=*/true);
      if (given.ok()) return RegisteredSchema{given->id, given->text};
      if (!HoldsStream(given.status())) return given.status();
      return TableFault("the subject ", subject.name,
                        " has no schema to write records in: ", given.status().message());
    }
    ASSIGN_OR_RETURN(const std::optional<Version> own, Identify(subject, schema));
    return RegisteredSchema{own.value_or(Version()).id, "", /*is_placeholder=*/!own};
  }

  // Empty in a preview, if the schema would be registered.
  absl::StatusOr<std::optional<Version>> Identify(const Subject& subject,
                                                  const SchemaText& schema) {
    RegistryCalls::Offer offer = {subject, schema.text, {}};
    for (const SchemaText& inner : schema.references) {
      const Subject inner_subject = {subject.group, inner.name};
      ASSIGN_OR_RETURN(const std::optional<Version> version, Identify(inner_subject, inner));
      if (version) offer.references.push_back({inner_subject, version->label});
    }
    // A registry cannot test a schema that refers to one that it does not have.
    if (offer.references.size() < schema.references.size()) return std::nullopt;
    const bool may_register = settings_.choice == Choice::kOwn;
    if (may_register && use() == RegistryUse::kRegister) {
      const absl::StatusOr<Version> version = calls_->Register(offer);
      if (!version.ok()) return Explain(offer, version.status());
      return *version;
    }
    absl::StatusOr<std::optional<Version>> found = calls_->Find(offer);
    if (!found.ok()) return Explain(offer, found.status());
    if (found->has_value()) return found;
    if (may_register && use() == RegistryUse::kPreview) {
      RETURN_IF_ERROR(Explain(offer, calls_->Test(offer)));
      return std::nullopt;
    }
    return TableFault("the subject ", subject.name, " lacks the record's schema",
                      may_register ? ", and this command registers none"
                                   : "; register it, or turn on the converter's auto-registration");
  }

  // Registries word an incompatibility in many ways, and some name no field.
  absl::Status Explain(const RegistryCalls::Offer& offer, const absl::Status& refusal) {
    if (!HoldsStream(refusal)) return refusal;
    std::string change;
    if (settings_.is_avro) {
      const absl::StatusOr<Version> latest = calls_->Get(offer.subject, "", /*whole=*/false);
      const auto before = ParseAvroSchema(latest.ok() ? latest->text : "");
      const auto after = ParseAvroSchema(offer.text);
      if (before.ok() && after.ok()) change = FindBreakingChange(**before, **after);
    }
    return TableFault("the subject ", offer.subject.name, " does not take the record's schema",
                      change.empty() ? "" : ", in which ", change, " (", refusal.message(), ")");
  }

  Registries& owner_;
  RegistrySettings settings_;
  RegistryClient client_;
  std::unique_ptr<RegistryCalls> calls_;
  Memo<int64_t> ids_;  // So that a table which is announced again needs no registry.
  bool was_asked_ = false;
  absl::Status failure_;
  std::string failed_key_;
  absl::Time rest_until_ = absl::InfinitePast();
};

absl::StatusOr<std::shared_ptr<SchemaRegistry>> Registries::Open(RegistrySettings settings) {
  bool is_valid = !settings.urls.empty();
  for (const std::string& url : settings.urls) is_valid &= SplitUrl(url).ok();
  if (!is_valid && !offline_)
    return Options().Invalid(settings.url_key,
                             "must be a URL that starts with http:// or https://");
  RETURN_IF_ERROR(ReadRegistryLogin(settings, /*with_files=*/!offline_).status());
  return opened_.emplace_back(std::make_shared<Remote>(*this, std::move(settings)));
}

std::map<std::string, bool> Registries::Findings() {
  for (const std::shared_ptr<Remote>& registry : opened_) registry->ProbeIfUnasked();
  return findings_;
}

}  // namespace walpost
