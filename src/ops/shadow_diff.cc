#include "walpost/ops/shadow_diff.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace walpost {
namespace {

constexpr size_t kMostFieldsOfRecord = 100;
constexpr size_t kBytesBeforeDifference = 60;
constexpr size_t kLongestTimeText = 64;

// One place in the record as it was built, as it was built with another clock, and as it is live.
struct Place {
  const JsonNode* built = nullptr;
  const JsonNode* varied = nullptr;
  const JsonNode* live = nullptr;
};

std::vector<absl::string_view> SortedMembers(absl::string_view struct_text) {
  std::vector<absl::string_view> members = absl::StrSplit(struct_text, absl::ByAnyChar(",{}"));
  std::ranges::sort(members);
  return members;
}

// A map's members are named by data. Reports must not show an address, a number or an id.
std::string ShownName(absl::string_view name) {
  constexpr int kMostDigits = 3;
  const bool is_data = name.find_first_of("@/:") != name.npos ||
                       std::ranges::count_if(name, absl::ascii_isdigit) > kMostDigits ||
                       (!name.empty() && absl::ascii_isdigit(name.front()));
  return is_data ? "*" : Excerpt(name);
}

class LiveDiffer {
 public:
  LiveDiffer(const ShadowOrigin& origin, RecordReader& reader)
      : origin_(origin), reader_(reader), expands_(origin.possible.contains("JSON expansion")) {}

  void ComparePart(const std::string& part, const std::optional<std::string>& built,
                   const std::string& varied, const std::optional<std::string>& live) {
    if (!built || !live) {
      if (built != live) Add(part, built.value_or(kAbsentText), live.value_or(kAbsentText));
      return;
    }
    if (SameButForClock(*built, varied, *live)) return;
    part_size_ = part.size();
    is_schema_ = absl::EndsWith(part, " schema");
    Compare(part,
            {&reader_.Index(*built), varied.empty() ? nullptr : &reader_.Index(varied),
             &reader_.Index(*live)},
            /*in_array=*/false);
  }

  void Add(const std::string& part, absl::string_view built, absl::string_view live) {
    ++differences_;
    if (found_.size() == kMostFieldsOfRecord ||
        std::ranges::count(found_, part, &Difference::part) > 0) {
      return;
    }
    const size_t same = std::ranges::mismatch(built, live).in1 - built.begin();
    const size_t skipped = same > 2 * kBytesBeforeDifference ? same - kBytesBeforeDifference : 0;
    const auto shown = [&](absl::string_view text) {
      return absl::StrCat(skipped > 0 ? "..." : "", Excerpt(text.substr(skipped)));
    };
    found_.push_back({part, shown(built), shown(live)});
  }

  std::vector<Difference> Take() { return std::move(found_); }

 private:
  void Compare(const std::string& path, const Place& place, bool in_array) {
    if (place.built == nullptr || place.live == nullptr) {
      if (place.built != place.live) Add(path, TextOf(place.built), TextOf(place.live));
      return;
    }
    const absl::string_view built = place.built->text;
    const absl::string_view live = place.live->text;
    const absl::string_view varied = place.varied == nullptr ? built : place.varied->text;
    if (SameButForClock(built, varied, live)) return;
    const size_t explained = differences_ + tolerated_;
    const Type type = place.built->type;
    if (type == place.live->type && (type == Type::kStruct || type == Type::kArray)) {
      CompareChildren(path, place, in_array);
    } else if (ChangesBetweenRuns(path, built, varied, live)) {
      ++tolerated_;
    }
    if (differences_ + tolerated_ == explained) Add(path, built, live);
  }

  bool ChangesBetweenRuns(const std::string& path, absl::string_view built,
                          absl::string_view varied, absl::string_view live) const {
    // The clock in words, such as the name of a month.
    if (built.size() < kLongestTimeText && !SameButForClock(built, varied, built)) return true;
    // The router names an envelope after the first event since the connector's start.
    if (origin_.is_outbox && path == "value schema name")
      return absl::EndsWith(built, ".Value\"") && absl::EndsWith(live, ".Value\"");
    // As in CompareChildren(), but from StringConverter.
    return expands_ && absl::StartsWith(built, "Struct{") && absl::StrContains(built, "[Struct{") &&
           SortedMembers(built) == SortedMembers(live);
  }

  void CompareChildren(const std::string& path, const Place& place, bool in_array) {
    const bool is_array = place.built->type == Type::kArray;
    const bool by_name = !is_array || (is_schema_ && absl::EndsWith(path, "fields"));
    if (!by_name && place.built->child_count != place.live->child_count) return;
    std::map<std::pair<absl::string_view, size_t>, Place> children;
    std::vector<absl::string_view> built_order;
    std::vector<absl::string_view> live_order;
    for (const auto side : {&Place::built, &Place::varied, &Place::live}) {
      size_t index = 0;
      for (const JsonNode* child = place.*side == nullptr ? nullptr : (place.*side)->first_child;
           child != nullptr; child = child->next) {
        const absl::string_view name = by_name && is_array ? FieldNameOf(*child) : child->key;
        children[{name, by_name ? 0 : index++}].*side = child;
        if (side != &Place::varied)
          (side == &Place::built ? built_order : live_order).push_back(name);
      }
    }
    const size_t before = differences_;
    for (const auto& [key, child] : children) {
      const bool enters_array = is_schema_ ? key.first == "items" : is_array;
      Compare(by_name
                  ? absl::StrCat(path, path.size() == part_size_ ? " " : ".", ShownName(key.first))
                  : path + "[]",
              child, in_array || enters_array);
    }
    if (differences_ > before || built_order == live_order) return;
    // Debezium gives the objects of an array their members in an order that each JVM has its own
    // of.
    if (expands_ && in_array) {
      ++tolerated_;
    } else {
      Add(path, place.built->text, place.live->text);
    }
  }

  static absl::string_view TextOf(const JsonNode* node) {
    return node == nullptr ? kAbsentText : node->text;
  }

  static absl::string_view FieldNameOf(const JsonNode& schema) {
    for (const JsonNode* member = schema.first_child; member != nullptr; member = member->next) {
      if (member->key == "field" && member->type == Type::kString) return member->inside();
    }
    return "";
  }

  const ShadowOrigin& origin_;
  RecordReader& reader_;
  bool expands_;
  size_t part_size_ = 0;
  bool is_schema_ = false;
  size_t differences_ = 0;
  size_t tolerated_ = 0;
  std::vector<Difference> found_;
};

}  // namespace

std::vector<Difference> DiffLive(const BuiltTexts& built, const RecordTexts& live,
                                 const ShadowOrigin& origin, RecordReader& reader) {
  reader.Reset();
  LiveDiffer differ(origin, reader);
  const RecordTexts& own = built.texts;
  constexpr auto kName = &RecordTexts::value_type::first;
  if (std::ranges::equal(own, live, {}, kName, kName)) {
    for (size_t i = 0; i < own.size(); ++i)
      differ.ComparePart(own[i].first, own[i].second, built.varied[i], live[i].second);
    return differ.Take();
  }
  // A header may be there several times, so each of the live record's is used once.
  std::vector<bool> used(live.size());
  bool lacks_any = false;
  for (size_t i = 0; i < own.size(); ++i) {
    size_t other = 0;
    while (other < live.size() && (used[other] || live[other].first != own[i].first)) ++other;
    if (other == live.size()) {
      lacks_any = true;
      differ.Add(own[i].first, own[i].second.value_or("null"), kAbsentText);
    } else {
      used[other] = true;
      differ.ComparePart(own[i].first, own[i].second, built.varied[i], live[other].second);
    }
  }
  for (size_t i = 0; i < live.size(); ++i) {
    if (!used[i]) differ.Add(Excerpt(live[i].first), kAbsentText, live[i].second.value_or("null"));
  }
  if (!lacks_any && own.size() == live.size()) differ.Add("header order", "", "");
  return differ.Take();
}

}  // namespace walpost
