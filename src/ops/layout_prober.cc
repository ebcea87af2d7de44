// ProbeLayout(), of record_layout.h.
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/envelope/stand_ins.h"
#include "walpost/ops/record_layout.h"

namespace walpost {
namespace {

const JsonNode* MemberOf(const JsonNode* object, absl::string_view key) {
  const JsonNode* member = object == nullptr ? nullptr : object->first_child;
  while (member != nullptr && member->key != key) member = member->next;
  return member;
}

bool SameText(const JsonNode* a, const JsonNode* b) {
  return a != nullptr && b != nullptr && a->text == b->text;
}

bool HasPlaceholder(const Column& column, const TypeModes& modes) {
  const RootType type = RootType::Of(column);
  const std::optional<Codec> codec = FindCodec(type, modes);
  Arena arena;
  return codec && ToastPlaceholder(type, *codec, modes, arena);
}

// An old row for `row` with the same key, and other values as far as their types are known.
std::vector<Cell> OtherValues(const PlannedTable& table, std::span<const Cell> row,
                              const TypeModes& modes, Arena& arena) {
  std::vector<Cell> other(row.begin(), row.end());
  for (int i = 0; i < std::ssize(other); ++i) {
    const std::optional<Codec> codec = FindCodec(RootType::Of(table.table.columns[i]), modes);
    if (!codec || absl::c_linear_search(table.plan->key_cells, i)) continue;
    for (const absl::string_view text :
         {arena.Copy(codec->zero), {"1"}, {"t"}, {"2001-02-03"}, {"04:05:06"}}) {
      if (text != row[i].text && codec->Parse(text, arena)) other[i] = Cell::Text(text);
    }
  }
  return other;
}

// The two have nothing in common.
Provenance ProbeProvenance(bool second) {
  if (!second) return {.commit_time_us = 1'000'000'000, .now_us = 1'000'000'000};
  return {.lsn = {7},
          .previous_commit = {5},
          .xid = 3,
          .commit_time_us = 2'000'000'000'000'000,
          .now_us = 2'000'000'000'000'000,
          .origin = "probe",
          .origin_lsn = {2}};
}

}  // namespace

class LayoutProber {
 public:
  LayoutProber(const LayoutContext& context, const PlannedTable& table, std::span<const Cell> row)
      : context_(context), table_(table), row_(row) {}

  absl::StatusOr<TableLayout> Probe(const std::vector<KeptCell>& initial_values);

 private:
  // One part of the record that each kind of change yields. Null where there is none.
  struct Samples {
    Samples Member(absl::string_view key) const {
      return {MemberOf(read, key),    MemberOf(insert, key),        MemberOf(update, key),
              MemberOf(removal, key), MemberOf(later_removal, key), MemberOf(rewrite, key)};
    }

    const JsonNode* read = nullptr;
    const JsonNode* insert = nullptr;
    const JsonNode* update = nullptr;
    const JsonNode* removal = nullptr;
    const JsonNode* later_removal = nullptr;
    // An update from other values. It shows the parts that come of the old row, as after Flatten.
    const JsonNode* rewrite = nullptr;
  };

  // An object of the members "value" and "headers".
  absl::StatusOr<const JsonNode*> Sample(const Change& change, const Provenance& provenance);
  void Learn(const Samples& samples, uint64_t path, const std::string& name, int depth);
  void LearnColumn(absl::string_view field, RecordPart& part) const;
  // Sets `member` of the parts in which the record of `row` differs from that of the given row.
  // So it does for the field of the column `cell`.
  void LearnValues(Plan& plan, std::span<const Cell> row, std::optional<int> cell,
                   uint32_t RecordPart::*member);
  bool ConfigHas(absl::string_view part_of_key) const;

  const LayoutContext& context_;
  const PlannedTable& table_;
  std::span<const Cell> row_;
  TableLayout layout_;
  RecordFields usual_;
  bool has_source_ = false;
};

absl::StatusOr<const JsonNode*> LayoutProber::Sample(const Change& change,
                                                     const Provenance& provenance) {
  const Output records = table_.plan->Process(change, provenance);
  if (!records.ok() && !HoldsStream(records.status())) return records.status();
  // The relay holds at such a change, so it is not that the config leaves it out.
  if (!records.ok()) return &context_.reader.Index(std::nullopt);
  if (records->empty()) return nullptr;
  RecordReader& reader = context_.reader;
  Arena& arena = reader.arena();
  const EncodedRecord& record = records->front();
  ASSIGN_OR_RETURN(const NullableBytes value, reader.Value(record));
  const std::span<JsonNode> nodes = arena.Allocate<JsonNode>(3 + record.headers.size());
  nodes[0].first_child = &nodes[1];
  nodes[1] = reader.Index(value ? NullableBytes(arena.Copy(*value)) : std::nullopt);
  nodes[1].key = "value";
  nodes[1].next = &nodes[2];
  nodes[2].key = "headers";
  JsonNode* header = &nodes[2];
  for (const auto& [name, bytes] : record.headers) {
    if (!IsComparedHeader(name)) continue;
    *++header = {.key = arena.Copy(name),
                 .text = arena.Copy(bytes.value_or("null")),
                 .next = nodes[2].first_child};
    nodes[2].first_child = header;
  }
  return nodes.data();
}

void LayoutProber::Learn(const Samples& samples, uint64_t path, const std::string& name,
                         int depth) {
  using enum RecordPart::Role;
  const JsonNode& node = *samples.read;
  RecordPart part = {.name = name, .initial = HashField("null")};
  const auto differs = [&](const JsonNode* other) {
    return other != nullptr && other->text != node.text;
  };
  // Only a delete has it, if the config skips updates.
  const bool is_old_row =
      node.is_null() && samples.removal != nullptr && samples.removal->type == Type::kStruct;
  // It is null now, and an earlier config may have asked for it.
  const bool is_transaction = depth == 1 && node.key == "transaction" && has_source_;
  // Of Debezium, which may have been another when it wrote a record.
  const bool is_version =
      absl::EndsWith(node.key, "version") && absl::StrContains(node.text, ".Final");
  if (MemberOf(&node, "connector") != nullptr && MemberOf(&node, "lsn") != nullptr &&
      MemberOf(&node, "snapshot") != nullptr && depth > 0) {
    part.role = kSource;
    has_source_ = true;
  } else if (node.type == Type::kStruct && node.child_count > 0) {
    part.role = kBranch;
    for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
      Learn(samples.Member(child->key), MemberPath(path, child->key),
            absl::StrCat(name, depth == 0 ? " " : ".", child->key), depth + 1);
    }
  } else if (differs(samples.insert) || differs(samples.update) || differs(samples.rewrite) ||
             is_old_row || is_version || is_transaction) {
    part.role = kEvent;
  } else {
    LearnColumn(node.key, part);
  }
  // A delete has no new row, so once that is flattened its fields are null, as those of a row may
  // be.
  const bool is_of_new_row = part.role == kField && samples.removal != nullptr &&
                             (samples.removal->is_null() || absl::StartsWith(node.key, "after"));
  if (!is_of_new_row && SameText(samples.removal, samples.later_removal) &&
      differs(samples.removal) && !SameText(samples.removal, samples.insert) &&
      !SameText(samples.removal, samples.update) && samples.removal->child_count == 0)
    part.delete_mark = HashField(samples.removal->text);
  layout_.records.parts_.emplace(path, std::move(part));
}

bool LayoutProber::ConfigHas(absl::string_view part_of_key) const {
  return absl::c_any_of(context_.settings.options.Written(), [&](const auto& entry) {
    return absl::StrContains(entry.first, part_of_key);
  });
}

void LayoutProber::LearnColumn(absl::string_view field, RecordPart& part) const {
  using enum RecordPart::Leniency;
  const RowSettings& rows = context_.rows;
  const Table& table = table_.table;
  const auto column = absl::c_find_if(
      table.columns, [&](const Column& each) { return rows.names.FieldName(each.name) == field; });
  if (column == table.columns.end()) return;
  part.cell = static_cast<int>(column - table.columns.begin());
  const RootType type = RootType::Of(*column);
  const std::string& name = type.info->name;
  TypeModes known = rows.types;
  if (known.unknown == TypeModes::Unknown::kText) known.unknown = TypeModes::Unknown::kOmit;
  const std::optional<Codec> codec = FindCodec(type, known);
  part.debezium_omits = !codec;
  part.debezium_nulls = name == "name" ||
                        (name == "time" && known.time == TypeModes::Time::kStructured) ||
                        (name == "bytea" && known.binary != TypeModes::Binary::kBytes);
  if (!codec) return;
  const Schema& schema = codec->schema.items != nullptr ? *codec->schema.items : codec->schema;
  if (schema.type == Type::kFloat32) part.leniency = kFloat;
  if (schema.type == Type::kFloat64) part.leniency = kDouble;
  if (!rows.columns.Masks(table, *column)) {
    if (rows.columns.InReports(table, *column)) part.leniency = kCutCharacter;
  } else if (name == "citext" || ConfigHas("column.truncate.") ||
             ConfigHas(".propagate.source.type")) {
    part.leniency = kUnmasked;
  }
}

void LayoutProber::LearnValues(Plan& plan, std::span<const Cell> row, std::optional<int> cell,
                               uint32_t RecordPart::*member) {
  const Output records = plan.Process({.operation = Operation::kRead, .after = row}, {});
  RecordFields fields;
  context_.reader.Reset();
  if (!records.ok() || records->empty() ||
      !layout_.records.Read(context_.reader, records->front(), &fields).ok())
    return;
  for (const FieldValue& field : fields.values) {
    const auto part = layout_.records.parts_.find(field.path);
    const auto is_usual = [&](const FieldValue& usual) {
      return usual.path == field.path && usual.hash == field.hash;
    };
    if (part != layout_.records.parts_.end() &&
        (part->second.cell == cell || absl::c_none_of(usual_.values, is_usual)))
      part->second.*member = field.hash;
  }
}

absl::StatusOr<TableLayout> LayoutProber::Probe(const std::vector<KeptCell>& initial_values) {
  RecordReader& reader = context_.reader;
  reader.Reset();
  const Change read = {.operation = Operation::kRead, .after = row_};
  Provenance in_snapshot = ProbeProvenance(false);
  in_snapshot.snapshot = SnapshotMark::kMiddle;
  Samples samples;
  ASSIGN_OR_RETURN(samples.read, Sample(read, in_snapshot));
  ASSIGN_OR_RETURN(samples.insert, Sample({.after = row_}, ProbeProvenance(true)));
  ASSIGN_OR_RETURN(samples.update,
                   Sample({Operation::kUpdate, row_, false, row_}, ProbeProvenance(true)));
  // skip.messages.without.change drops an update whose old row equals the new one.
  if (samples.update == nullptr) {
    ASSIGN_OR_RETURN(samples.update, Sample({.operation = Operation::kUpdate, .after = row_},
                                            ProbeProvenance(true)));
  }
  const std::vector<Cell> old_row = OtherValues(table_, row_, context_.rows.types, reader.arena());
  ASSIGN_OR_RETURN(samples.rewrite,
                   Sample({Operation::kUpdate, old_row, false, row_}, ProbeProvenance(true)));
  ASSIGN_OR_RETURN(samples.removal, Sample({Operation::kDelete, row_}, ProbeProvenance(false)));
  ASSIGN_OR_RETURN(samples.later_removal,
                   Sample({Operation::kDelete, row_}, ProbeProvenance(true)));
  layout_.sends_inserts = samples.insert != nullptr;
  layout_.sends_updates = samples.update != nullptr;
  layout_.sends_deletes = samples.removal != nullptr;

  ASSIGN_OR_RETURN(const auto records, table_.plan->Process(read, in_snapshot));
  if (records.empty()) return EventFault("the config makes no record of its rows");
  if (!records.front().key) {
    return TableFault(
        "its records have no key, so none of them is the latest of a row; give it a primary key, "
        "or name a key in `message.key.columns`");
  }
  layout_.topic = std::string(records.front().topic);
  Learn(samples.Member("value"), kValuePath, "value", 0);
  const Samples headers = samples.Member("headers");
  for (const JsonNode* each = headers.read->first_child; each != nullptr; each = each->next) {
    Learn(headers.Member(each->key), MemberPath(kHeadersPath, each->key),
          absl::StrCat("header ", each->key), 1);
  }
  const auto is_opaque = [&](uint64_t path) {
    const RecordPart* part = layout_.records.Find(path);
    return part != nullptr && part->role == RecordPart::Role::kEvent;
  };
  // A CloudEvent has the row in its member "data".
  if (is_opaque(kValuePath) || is_opaque(MemberPath(kValuePath, "data"))) {
    return TableFault(
        "its values are not JSON or Avro, so the row in them cannot be told from the time and the "
        "position of its change");
  }
  ASSIGN_OR_RETURN(const RecordState state, layout_.records.Read(reader, records.front(), &usual_));
  layout_.origin = state.origin;

  std::vector<Cell> cells(row_.begin(), row_.end());
  Table with_defaults = table_.table;
  bool has_defaults = false;
  for (int i = 0; i < std::ssize(cells); ++i) {
    cells[i] = Cell::Unchanged();
    if (HasPlaceholder(table_.table.columns[i], context_.rows.types))
      LearnValues(*table_.plan, cells, i, &RecordPart::placeholder);
    if (const std::optional<std::string>& initial = initial_values[i].text) {
      cells[i] = Cell::Text(*initial);
      LearnValues(*table_.plan, cells, i, &RecordPart::initial);
    }
    cells[i] = row_[i];
    // In a column that cannot be NULL, the pipeline puts the default for one.
    Column& column = with_defaults.columns[i];
    if (column.nullable && column.default_expression) {
      column.nullable = false;
      has_defaults = true;
    }
  }
  if (has_defaults) {
    LearnValues(*context_.pipeline.Compile(with_defaults), std::vector<Cell>(cells.size()),
                std::nullopt, &RecordPart::column_default);
  }
  return std::move(layout_);
}

absl::StatusOr<TableLayout> ProbeLayout(const LayoutContext& context, const PlannedTable& table,
                                        std::span<const Cell> row,
                                        const std::vector<KeptCell>& initial_values) {
  return LayoutProber(context, table, row).Probe(initial_values);
}

}  // namespace walpost
