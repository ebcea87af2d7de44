#include "walpost/transform/predicate.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/transform/topic_rewriter.h"

namespace walpost {

absl::StatusOr<Predicate> Predicate::Read(const Options& transform, const Options& connector) {
  Predicate predicate;
  const std::string alias = transform.String("predicate", "");
  ASSIGN_OR_RETURN(predicate.negate_, transform.Boolean("negate", false));
  if (alias.empty()) {
    if (!predicate.negate_) return predicate;
    return transform.Invalid("negate",
                             absl::StrCat("needs `", transform.FullKey("predicate"), "`"));
  }
  if (!absl::c_linear_search(connector.List("predicates"), alias)) {
    return transform.Invalid("predicate", absl::StrCat("add ", alias, " to `predicates`"));
  }
  const Options options = connector.Scope(absl::StrCat("predicates.", alias, "."));
  ASSIGN_OR_RETURN(const std::string type, options.Required("type"));
  const auto is = [&type](absl::string_view name) {
    return absl::EqualsIgnoreCase(type, name) ||
           absl::EqualsIgnoreCase(
               type, absl::StrCat("org.apache.kafka.connect.transforms.predicates.", name));
  };
  if (is("TopicNameMatches")) {
    predicate.kind_ = Kind::kTopic;
    ASSIGN_OR_RETURN(predicate.topic_, ReadRegex(options, {"pattern"}));
  } else if (is("HasHeaderKey")) {
    predicate.kind_ = Kind::kHeader;
    ASSIGN_OR_RETURN(predicate.header_, options.Required("name"));
  } else if (is("RecordIsTombstone")) {
    predicate.kind_ = Kind::kTombstone;
  } else {
    return options.Invalid("type", absl::StrCat("the predicate ", type,
                                                " is not supported; walpost has TopicNameMatches, "
                                                "HasHeaderKey and RecordIsTombstone"));
  }
  return predicate;
}

std::optional<bool> Predicate::ForShape(const Shape& shape) const {
  if (kind_ == Kind::kAlways) return true;
  if (kind_ != Kind::kHeader) return std::nullopt;
  return negate_ !=
         absl::c_any_of(shape.headers, [&](const Field& header) { return header.name == header_; });
}

std::optional<bool> Predicate::ForTopic(std::optional<absl::string_view> topic) const {
  if (kind_ == Kind::kAlways) return true;
  if (kind_ != Kind::kTopic || !topic) return std::nullopt;
  return negate_ != topic_.Matches(*topic);
}

absl::StatusOr<bool> Predicate::ForRecord(const Record& record) {
  if (kind_ == Kind::kTombstone) return negate_ != record.value.is_null();
  const bool* matches = topics_.Find(record.topic);
  if (matches == nullptr) {
    ASSIGN_OR_RETURN(const bool fresh, topic_.TryMatch(record.topic));
    matches = topics_.Add(record.topic, fresh);
  }
  return negate_ != *matches;
}

}  // namespace walpost
