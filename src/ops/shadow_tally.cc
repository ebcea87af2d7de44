#include "walpost/ops/shadow_tally.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "walpost/config/compatibility.h"
#include "walpost/ops/shadow_diff.h"

namespace walpost {
namespace {

using FindingKind = ShadowFinding::Kind;

bool SameFloat(absl::string_view one, absl::string_view other) {
  double left = 0;
  double right = 0;
  constexpr size_t kLongestFloat4 = 15;
  return absl::SimpleAtod(one, &left) && absl::SimpleAtod(other, &right) &&
         one.find_first_of(".E") != one.npos && other.size() > one.size() &&
         (left == right || (other.size() <= kLongestFloat4 &&
                            static_cast<float>(left) == static_cast<float>(right)));
}

// A row explains a difference if it concerns this config and column, and the texts look like it.
class RowFinder {
 public:
  RowFinder(const ShadowOrigin& origin, const Difference& difference, bool is_cured)
      : origin_(origin),
        part_(difference.part),
        own_(difference.in_row),
        live_(difference.in_record),
        is_cured_(is_cured) {}

  const char* Find() const {
    const bool is_schema = absl::StartsWith(part_, "value schema");
    const bool is_value = absl::StartsWith(part_, "value");
    const bool live_null = live_ == "null" || live_ == kAbsentText;
    const bool own_null = own_ == "null" || own_ == kAbsentText;
    const std::pair<const char*, bool> of_columns[] = {
        {"Unknown type", live_ == kAbsentText},
        {"NULL with a default", own_null && !live_null && !is_schema},
        {"Needless null", live_null},
        {"Unconvertible value", live_null || own_null},
        {"Length of `numeric`", is_schema},
        {"Masked `citext`", !is_schema}};
    for (const auto& [row, fits] : of_columns) {
      if (fits && Concerns(row)) return row;
    }
    if (SameFloat(own_, live_) && !is_cured_) return "Float digits";
    const bool is_masked = own_.find_first_not_of("*\"") == own_.npos;
    const bool is_cut = absl::StrContains(live_, "\\uD8") || absl::EndsWith(live_, "?\"") ||
                        absl::EndsWith(live_, "?");
    const std::pair<const char*, bool> of_config[] = {
        {"Counted messages", absl::StrContains(own_, "LOGICAL_DECODING_MESSAGE")},
        {"Overlapping column rules", is_masked},
        {"Truncation", is_cut && live_.size() <= own_.size() + 6},
        {"Reselected value", live_.size() > own_.size()},
        {"JSON expansion", is_value && (is_cured_ || IsInMergedObject(is_schema))},
        // A transform may have given the column another name.
        {"NULL with a default", is_cured_ && own_null},
        {"Unknown type", is_cured_ && live_ == kAbsentText},
        {"Older delete options", is_cured_}};
    for (const auto& [row, fits] : of_config) {
      if (fits && origin_.possible.contains(row)) return row;
    }
    if (!is_cured_) return "";
    // StringConverter's text has no fields to tell by.
    for (const auto& [row, fits] : of_columns) {
      if (origin_.possible.contains(row)) return row;
    }
    return "";
  }

 private:
  // Of two inner objects that differ, Debezium keeps the members of either.
  bool IsInMergedObject(bool is_schema) const {
    return absl::StrContains(part_, is_schema ? "items" : "[].") && live_ == kAbsentText;
  }

  bool Concerns(const char* row) const {
    const auto columns = origin_.possible.find(row);
    if (columns == origin_.possible.end()) return false;
    for (const absl::string_view word : absl::StrSplit(part_, absl::ByAnyChar(" .[]"))) {
      if (std::ranges::count(columns->second, absl::StrCat(origin_.name, ".", word)) > 0)
        return true;
    }
    return false;
  }

  const ShadowOrigin& origin_;
  absl::string_view part_;
  absl::string_view own_;
  absl::string_view live_;
  bool is_cured_;
};

bool IsWithin(absl::string_view part, absl::string_view outer) {
  if (outer == "value" && absl::StartsWith(part, "value schema")) return false;
  return absl::ConsumePrefix(&part, outer) && (part.empty() || absl::StrContains(" .[", part[0]));
}

const char* RowOfHold(const absl::Status& fault) {
  constexpr std::pair<const char*, const char*> kRows[] = {
      {"its Connect schema cannot hold", "Unconvertible value"},
      {"has no placeholder", "Unconvertible value"},
      {"`column.mask.*`", "Mask that cannot hold"},
      {"replica identity", "Key outside the replica identity"},
      {"CloudEventsConverter needs", "CloudEvents without metadata"}};
  for (const auto& [words, row] : kRows) {
    if (absl::StrContains(fault.message(), words)) return row;
  }
  return "";
}

// For a record that is only sent, or only left out, with walpost.compatibility=debezium.
void ExplainByCopying(const ShadowOrigin& origin, ShadowFinding& finding) {
  finding.cure = kCopyDebezium;
  if (origin.possible.contains("Older delete options")) finding.row = "Older delete options";
}

std::string PlaceOfLive(const LiveRecord& live) {
  return absl::StrCat(live.topic, " partition ", live.partition, " offset ", live.offset);
}

std::string PlaceOfCommit(Lsn commit_lsn) {
  return absl::StrCat("the commit at ", commit_lsn.ToString());
}

std::string KeyAndValue(const RecordTexts& texts) {
  return absl::StrCat("key ", Excerpt(texts[kKeyPart].second.value_or("null")), ", value ",
                      Excerpt(texts[kValuePart].second.value_or("null")));
}

}  // namespace

std::string ShadowFinding::Describe() const {
  constexpr const char* kWords[] = {
      "differs in", "only walpost sends it", "only the live connector sent it",
      "the live connector has not come so far", "walpost would hold:"};
  return absl::StrCat(table.empty() ? topic : table, ": ", kWords[static_cast<int>(kind)],
                      field.empty() ? "" : " ", field);
}

std::string ShadowReport::Summary() const {
  std::string text = absl::StrCat(identical, " identical");
  for (const auto& [count, words] : {std::pair(different, "different"),
                                     {only_walpost, "only from walpost"},
                                     {only_live, "only from the live connector"},
                                     {unanswered, "not yet sent by the live connector"},
                                     {held, "that walpost would hold at"}}) {
    if (count > 0) absl::StrAppend(&text, ", ", count, " ", words);
  }
  return text;
}

void ShadowTally::Compare(const OwnRecord& own, const LiveRecord& live,
                          std::optional<int32_t> partition) {
  if (own.sent == OwnRecord::Sent::kInsteadOfHold) return;
  const ShadowOrigin& origin = *own.origin;
  if (own.sent == OwnRecord::Sent::kIfCopying) {
    ++report_.only_live;
    ShadowFinding finding = {.kind = FindingKind::kOnlyLive,
                             .table = origin.name,
                             .topic = live.topic,
                             .place = PlaceOfLive(live)};
    ExplainByCopying(origin, finding);
    return Note(std::move(finding), kAbsentText, KeyAndValue(live.texts));
  }
  std::vector<Difference> differences = DiffLive(own.built, live.texts, origin, reader_);
  const bool same_key = own.built.texts[kKeyPart] == live.texts[kKeyPart];
  if (partition && same_key)
    differences.push_back({"partition", absl::StrCat(*partition), absl::StrCat(live.partition)});
  ++(differences.empty() ? report_.identical : report_.different);
  if (differences.empty()) return;
  const std::vector<Difference> left =
      own.copied ? DiffLive(*own.copied, live.texts, origin, reader_) : differences;
  std::vector<std::string> noted;
  for (const Difference& difference : differences) {
    const bool is_cured =
        difference.part != "partition" && std::ranges::none_of(left, [&](const Difference& other) {
          return IsWithin(other.part, difference.part) || IsWithin(difference.part, other.part);
        });
    ShadowFinding finding = {.table = origin.name,
                             .topic = live.topic,
                             .field = difference.part,
                             .row = RowFinder(origin, difference, is_cured).Find(),
                             .cure = is_cured ? kCopyDebezium : "",
                             .place = PlaceOfLive(live)};
    std::string member;
    if (absl::StartsWith(difference.part, kContextHeaderParts) &&
        live.sender == LiveRecord::Sender::kUnknown) {
      // Debezium has had these headers only since 3.2.
      finding.field = absl::StrCat(kContextHeaderParts, "*");
      finding.row.clear();
      finding.cure = "extended.headers.enabled=false";
    } else if (finding.row == "JSON expansion") {
      // Any member of a payload may be concerned, and their names are data.
      finding.field = absl::StartsWith(difference.part, "value schema") ? "value schema" : "value";
      if (finding.field != difference.part)
        member = absl::StrCat(difference.part.substr(finding.field.size() + 1), ": ");
    }
    const std::string kind = absl::StrCat(finding.field, finding.row, finding.cure);
    if (std::ranges::count(noted, kind) > 0) continue;
    noted.push_back(kind);
    Note(std::move(finding), member + difference.in_row, member + difference.in_record);
  }
}

void ShadowTally::OnlyWalpost(const OwnRecord& own) {
  if (own.sent > OwnRecord::Sent::kUnlessCopying) return;
  ++report_.only_walpost;
  ShadowFinding finding = {.kind = FindingKind::kOnlyWalpost,
                           .table = own.origin->name,
                           .topic = own.topic,
                           .place = PlaceOfCommit(own.commit_lsn)};
  if (own.sent == OwnRecord::Sent::kUnlessCopying) ExplainByCopying(*own.origin, finding);
  Note(std::move(finding), KeyAndValue(own.built.texts), kAbsentText);
}

void ShadowTally::OnlyLive(const LiveRecord& live, const ShadowOrigin* origin) {
  ++report_.only_live;
  Note({.kind = FindingKind::kOnlyLive,
        .table = origin == nullptr ? "" : origin->name,
        .topic = live.topic,
        .place = PlaceOfLive(live)},
       kAbsentText, KeyAndValue(live.texts));
}

void ShadowTally::Unanswered(const OwnRecord& own) {
  if (own.sent > OwnRecord::Sent::kUnlessCopying) return;
  ++report_.unanswered;
  Note({.kind = FindingKind::kUnanswered,
        .table = own.origin->name,
        .topic = own.topic,
        .place = PlaceOfCommit(own.commit_lsn)},
       KeyAndValue(own.built.texts), kAbsentText);
}

void ShadowTally::Held(const ShadowOrigin& origin, Lsn commit_lsn, const absl::Status& fault,
                       bool is_cured) {
  ++report_.held;
  Note({.kind = FindingKind::kHeld,
        .table = origin.name,
        .field = std::string(fault.message()),
        .row = RowOfHold(fault),
        .cure = is_cured ? kCopyDebezium : "",
        .place = PlaceOfCommit(commit_lsn)},
       "", "");
}

void ShadowTally::Note(ShadowFinding finding, absl::string_view in_walpost,
                       absl::string_view in_live) {
  const auto identity = [&] {
    const bool by_topic = finding.kind != FindingKind::kDifferent;
    return std::tuple(finding.kind, absl::StrCat(finding.table, " ", by_topic ? finding.topic : ""),
                      finding.field, finding.row, finding.cure);
  };
  // The names of a payload's members, and of topics, can be data, and so have no end.
  if (indexes_.size() >= kMostFindings && !indexes_.contains(identity())) {
    finding.table = "further tables and fields";
    finding.topic = finding.field = "";
  }
  const auto [entry, is_new] = indexes_.try_emplace(identity(), report_.findings.size());
  if (is_new && with_values_ && finding.kind != FindingKind::kHeld) {
    finding.in_walpost = std::string(in_walpost);
    finding.in_live = std::string(in_live);
  }
  if (is_new) report_.findings.push_back(std::move(finding));
  ++report_.findings[entry->second].count;
}

}  // namespace walpost
