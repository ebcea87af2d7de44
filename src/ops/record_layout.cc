#include "walpost/ops/record_layout.h"

#include <algorithm>
#include <bit>

#include "absl/strings/numbers.h"
#include "walpost/base/status.h"
#include "walpost/text/json_text.h"

namespace walpost {
namespace {

uint32_t Narrowed(uint64_t hash) { return std::max<uint32_t>(hash >> 32, 1); }

// The number, or those of the array, rounded as their column rounds them.
uint64_t HashReals(const JsonNode& node, bool as_float) {
  uint64_t hash = 0;
  for (const JsonNode* child = node.first_child; child != nullptr; child = child->next)
    hash = FoldHash(hash, HashReals(*child, as_float));
  if (node.child_count > 0) return hash;
  double real = 0;
  if (!absl::SimpleAtod(node.text, &real)) return HashBytes(node.text);
  return FoldHash(0, std::bit_cast<uint64_t>(as_float ? static_cast<float>(real) : real));
}

uint32_t LenientHash(const RecordPart& part, const JsonNode& node, std::span<const Cell> cells,
                     Arena& arena) {
  using enum RecordPart::Leniency;
  if (part.leniency == kFloat || part.leniency == kDouble)
    return Narrowed(HashReals(node, part.leniency == kFloat));
  if (part.leniency == kNone || cells.empty() || node.type != Type::kString || node.text.empty())
    return HashField(node.text);
  TextWriter out(arena);
  if (part.leniency == kUnmasked) {
    AppendJsonString(cells[part.cell].text, out);
  } else {
    out.Append(node.text.substr(0, node.text.size() - 1));
    out.Append("?\"");
  }
  return HashField(out.text());
}

void ReadSource(const JsonNode& source, RecordState& state) {
  uint64_t origin = 0;
  bool is_streamed = true;
  for (const JsonNode* member = source.first_child; member != nullptr; member = member->next) {
    if (member->key == "name" || member->key == "schema" || member->key == "table") {
      origin = FoldHash(origin, HashBytes(member->text));
    } else if (member->key == "lsn" && !absl::SimpleAtoi(member->text, &state.lsn)) {
      state.lsn = 0;
    } else if (member->key == "snapshot") {
      is_streamed = member->is_null() || member->text == R"("false")";
    }
  }
  // A snapshot's position is not that of its rows.
  if (!is_streamed) state.lsn = 0;
  state.origin = Narrowed(origin);
}

}  // namespace

uint32_t HashField(absl::string_view json) { return Narrowed(HashBytes(json)); }

struct RecordLayout::Reading {
  Arena& arena;
  RecordFields* fields;
  std::span<const Cell> cells;
  RecordState state = {};
};

const RecordPart* RecordLayout::Find(uint64_t path) const {
  const auto found = parts_.find(path);
  return found == parts_.end() ? nullptr : &found->second;
}

absl::StatusOr<RecordState> RecordLayout::Read(RecordReader& reader, const EncodedRecord& record,
                                               RecordFields* fields,
                                               std::span<const Cell> cells) const {
  if (fields != nullptr) {
    fields->values.clear();
    fields->texts.clear();
  }
  ASSIGN_OR_RETURN(const NullableBytes value, reader.Value(record));
  const JsonNode& root = reader.Index(value);
  if (root.is_null()) return RecordState{RecordState::Kind::kDelete};
  Reading reading = {reader.arena(), fields, cells};
  Visit(root, kValuePath, reading);
  for (const auto& [name, bytes] : record.headers) {
    if (IsComparedHeader(name))
      Visit({.text = bytes.value_or("null")}, MemberPath(kHeadersPath, name), reading);
  }
  return reading.state;
}

void RecordLayout::Visit(const JsonNode& node, uint64_t path, Reading& reading) const {
  using enum RecordPart::Role;
  const RecordPart* part = Find(path);
  RecordState& state = reading.state;
  if (part != nullptr && part->delete_mark != 0 && node.child_count == 0 &&
      HashField(node.text) == part->delete_mark && state.kind == RecordState::Kind::kRow)
    state.kind = RecordState::Kind::kDelete;
  switch (part == nullptr ? kField : part->role) {
    case kBranch:
      for (const JsonNode* child = node.first_child; child != nullptr; child = child->next)
        Visit(*child, MemberPath(path, child->key), reading);
      return;
    case kSource:
      return ReadSource(node, state);
    case kEvent:
      // An earlier config may have sent what this one skips, and so cannot be probed for.
      if (node.key == "op" && node.text == R"("d")") state.kind = RecordState::Kind::kDelete;
      if (node.key == "op" && node.text == R"("t")") state.kind = RecordState::Kind::kTruncate;
      return;
    case kField:
      break;
  }
  const uint64_t hash = HashBytes(node.text);
  if (part != nullptr && Narrowed(hash) != part->initial) state.content += FoldHash(path, hash);
  if (reading.fields == nullptr) return;
  reading.fields->values.push_back(
      {path, Narrowed(hash),
       part == nullptr ? 0 : LenientHash(*part, node, reading.cells, reading.arena)});
  if (reading.fields->with_texts) reading.fields->texts.push_back(Excerpt(node.text));
}

}  // namespace walpost
