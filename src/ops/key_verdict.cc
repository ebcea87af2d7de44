#include "walpost/ops/key_verdict.h"

#include <algorithm>
#include <numeric>

namespace walpost {
namespace {

// Fields are mostly in the same order, so `hint` is tried first.
std::optional<size_t> IndexOfPath(const RecordFields& fields, uint64_t path, size_t hint) {
  if (hint < fields.values.size() && fields.values[hint].path == path) return hint;
  const auto found = std::ranges::find(fields.values, path, &FieldValue::path);
  if (found == fields.values.end()) return std::nullopt;
  return found - fields.values.begin();
}

KeyState JudgeAbsentField(const RecordLayout& layout, const RecordPart& part,
                          const FieldValue& wanted, bool predates_columns,
                          const RecordFields& record) {
  if (wanted.hash == part.initial) return KeyState::kMatching;
  if (part.debezium_omits) return KeyState::kDebezium;
  const auto is_former_name = [&](const FieldValue& field) {
    return field.hash == wanted.hash && layout.Find(field.path) == nullptr;
  };
  return predates_columns || std::ranges::any_of(record.values, is_former_name) ? KeyState::kPartial
                                                                                : KeyState::kStale;
}

KeyState JudgeField(const RecordPart& part, const FieldValue& wanted, const FieldValue& found) {
  static const uint32_t kNull = HashField("null");
  if (found.hash == wanted.hash) return KeyState::kMatching;
  // A NULL is never TOASTed, so the placeholder shows that the column had a value.
  if (found.hash == part.placeholder && wanted.hash != kNull) return KeyState::kPartial;
  if (found.lenient == wanted.lenient || (found.hash == kNull && part.debezium_nulls) ||
      (wanted.hash == kNull && found.hash == part.column_default))
    return KeyState::kDebezium;
  return KeyState::kStale;
}

}  // namespace

const char* NameOf(KeyState state) {
  constexpr std::array<const char*, kKeyStates> kNames = {
      "missing", "stale",   "surplus",  "unsendable", "busy",    "in_flight", "shared_key",
      "expired", "foreign", "filtered", "debezium",   "partial", "matching"};
  return kNames[static_cast<size_t>(state)];
}

int64_t KeyStateCounts::findings() const {
  return std::reduce(counts.begin(), counts.begin() + static_cast<size_t>(KeyState::kBusy));
}

int64_t KeyStateCounts::undecided() const {
  return std::reduce(counts.begin() + static_cast<size_t>(KeyState::kBusy),
                     counts.begin() + static_cast<size_t>(KeyState::kForeign));
}

void CarryUnchanged(const RecordLayout& layout, const RecordFields& previous, RecordFields& next) {
  for (size_t i = 0; i < next.values.size(); ++i) {
    const RecordPart* part = layout.Find(next.values[i].path);
    if (part == nullptr || next.values[i].hash != part->placeholder) continue;
    const std::optional<size_t> earlier = IndexOfPath(previous, next.values[i].path, i);
    if (!earlier) continue;
    next.values[i] = previous.values[*earlier];
    if (!next.texts.empty()) next.texts[i] = previous.texts[*earlier];
  }
}

KeyState CompareFields(const RecordLayout& layout, const RecordFields& row, bool predates_columns,
                       const RecordFields& record, std::vector<Difference>* differences) {
  KeyState worst = KeyState::kMatching;
  for (size_t i = 0; i < row.values.size(); ++i) {
    const FieldValue& wanted = row.values[i];
    const RecordPart* part = layout.Find(wanted.path);
    if (part == nullptr) continue;
    const std::optional<size_t> found = IndexOfPath(record, wanted.path, i);
    const KeyState state = found
                               ? JudgeField(*part, wanted, record.values[*found])
                               : JudgeAbsentField(layout, *part, wanted, predates_columns, record);
    worst = std::min(worst, state);
    if (state != KeyState::kStale || differences == nullptr) continue;
    Difference& difference = differences->emplace_back(Difference{part->name, "", ""});
    if (row.texts.empty()) continue;
    difference.in_row = row.texts[i];
    difference.in_record = found ? record.texts[*found] : "(absent)";
  }
  return worst;
}

}  // namespace walpost
