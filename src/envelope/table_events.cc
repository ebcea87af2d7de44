#include "walpost/envelope/table_events.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/model/same_value.h"

namespace walpost {
namespace {

SchemaPtr EnvelopeSchema(const std::string& name, const SchemaPtr& row, const SchemaPtr& source) {
  const SchemaPtr time = OptionalSchema(Type::kInt64);
  return Share({.type = Type::kStruct,
                .name = name,
                .version = 2,
                .fields = {{"before", row},
                           {"after", row},
                           {"source", source},
                           {"transaction", TransactionCounts::BlockSchema()},
                           {"op", RequiredSchema(Type::kString)},
                           {"ts_ms", time},
                           {"ts_us", time},
                           {"ts_ns", time}}});
}

class BoundTable final : public TableEvents {
 public:
  BoundTable(const Table& table, EventContext& context, RowReader row, RowReader key);

  std::span<const ShapePtr> shapes() const override { return shapes_; }
  const std::string& topic() const override { return topic_; }
  const std::vector<int>& key_cells() const override { return key_cells_; }
  std::vector<SentCell> SentCells() const override {
    return demand_.fields[EnvelopeField::kAfter] ? row_.SentCells() : std::vector<SentCell>();
  }
  absl::Status Restrict(const Demand& demand) override;
  absl::Status CheckMasks(const Demand& demand) const override;
  Records Emit(const Change& change, const Provenance& provenance, Arena& arena) override;
  std::string EventId(const Change& change, absl::string_view id_column,
                      absl::FunctionRef<bool(const std::string&)> shown) const override;
  std::vector<KeptCell> Keep(std::span<const Cell> row) const override;

 private:
  // The records of one change. A key change yields a delete, a tombstone and a create.
  struct Batch {
    const Provenance& provenance;
    Arena& arena;
    std::span<Record> records;
    size_t size = 0;
  };
  struct Images {
    Value old_key;
    Value new_key;
    Value before;
    Value after;
  };
  // A column that may show in a dead letter or a log.
  struct Reportable {
    int cell = 0;
    std::string name;
    Rewrite rewrite;
  };

  const Shape* AddShape(SchemaPtr key, SchemaPtr value, absl::string_view key_header = "");
  absl::Status ReadImages(const Change& change, Arena& arena, Images& images);
  void AddUpdate(const Images& images, Batch& batch);
  void AddDelete(const Images& images, bool key_changed, Batch& batch);
  Record& AddEvent(const char* op, Value key, Value before, Value after, Batch& batch);
  std::span<const Value> HeadersAfter(Value other_key, Arena& arena) const;
  KeptCell Report(const Reportable& column, const Cell& cell) const;

  EventContext& context_;
  std::string schema_name_;
  std::string table_name_;
  std::string qualified_name_;
  std::string topic_;
  size_t cell_count_;
  RowReader row_;
  RowReader key_;
  Demand demand_;
  std::vector<Reportable> reportable_;
  std::vector<int> key_cells_;
  absl::Status key_fault_;
  absl::Status masked_key_;
  bool identity_has_key_ = true;
  std::string encoding_;

  std::vector<ShapePtr> shapes_;
  const Shape* ordinary_ = nullptr;
  const Shape* tombstone_ = nullptr;
  const Shape* truncate_ = nullptr;
  const Shape* moved_delete_ = nullptr;
  const Shape* moved_tombstone_ = nullptr;
  const Shape* moved_create_ = nullptr;
};

BoundTable::BoundTable(const Table& table, EventContext& context, RowReader row, RowReader key)
    : context_(context),
      schema_name_(table.schema),
      table_name_(table.name),
      qualified_name_(table.QualifiedName()),
      topic_(context.rows.names.TableTopic(table)),
      cell_count_(table.columns.size()),
      row_(std::move(row)),
      key_(std::move(key)),
      key_cells_(context.rows.columns.KeyColumns(table)),
      key_fault_(context.rows.columns.CheckKey(table)),
      masked_key_(context.rows.columns.CheckKeyIsUnmasked(table)),
      encoding_(table.encoding) {
  for (const int cell : key_cells_) identity_has_key_ &= table.columns[cell].in_replica_identity;
  const SchemaPtr value = EnvelopeSchema(context.rows.names.SchemaName(topic_ + ".Envelope"),
                                         row_.schema(), context.source.schema());
  ordinary_ = AddShape(key_.schema(), value);
  if (context.tombstones) tombstone_ = AddShape(key_.schema(), nullptr);
  if (!context.skipped.truncates) truncate_ = AddShape(nullptr, value);
  if (key_.schema() != nullptr) {
    moved_delete_ = AddShape(key_.schema(), value, "__debezium.newkey");
    moved_create_ = AddShape(key_.schema(), value, "__debezium.oldkey");
    if (context.tombstones)
      moved_tombstone_ = AddShape(key_.schema(), nullptr, "__debezium.newkey");
  }

  const ColumnRules& rules = context.rows.columns;
  for (int cell = 0; cell < std::ssize(table.columns); ++cell) {
    const Column& column = table.columns[cell];
    if (!rules.Includes(table, column)) continue;
    reportable_.push_back({cell, column.name, rules.InReports(table, column)});
  }
}

const Shape* BoundTable::AddShape(SchemaPtr key, SchemaPtr value, absl::string_view key_header) {
  std::vector<Field> headers = context_.headers;
  if (!key_header.empty()) headers.insert(headers.begin(), {std::string(key_header), key});
  shapes_.push_back(
      std::make_shared<Shape>(Shape{std::move(key), std::move(value), std::move(headers)}));
  return shapes_.back().get();
}

absl::Status BoundTable::Restrict(const Demand& demand) {
  demand_ = demand;
  if (context_.skip_idle_updates) {
    demand_.fields.set(EnvelopeField::kBefore).set(EnvelopeField::kAfter);
    demand_.columns.reset();
  }
  row_.Restrict(demand_.columns);
  return demand.key ? key_fault_ : absl::OkStatus();
}

absl::Status BoundTable::CheckMasks(const Demand& demand) const {
  if (demand.key) RETURN_IF_ERROR(masked_key_);
  return row_.Check(demand.columns);
}

Records BoundTable::Emit(const Change& change, const Provenance& provenance, Arena& arena) {
  if (context_.counts) context_.counts->Mark();
  const SkippedOperations& skipped = context_.skipped;
  const Operation operation = change.operation;
  // An update may still change the key, and so count as a delete and a create.
  if ((operation == Operation::kInsert && skipped.inserts) ||
      (operation == Operation::kUpdate && skipped.updates && change.before.empty()) ||
      (operation == Operation::kDelete && skipped.deletes) ||
      (operation == Operation::kTruncate && skipped.truncates)) {
    return std::span<const Record>();
  }
  Images images;
  RETURN_IF_ERROR(ReadImages(change, arena, images));

  Batch batch{provenance, arena, arena.Allocate<Record>(change.before.empty() ? 1 : 3)};
  switch (operation) {
    case Operation::kRead:
    case Operation::kInsert:
      AddEvent(operation == Operation::kRead ? "r" : "c", images.new_key, {}, images.after, batch);
      break;
    case Operation::kUpdate:
      AddUpdate(images, batch);
      break;
    case Operation::kDelete:
      if (!change.before.empty()) AddDelete(images, /*key_changed=*/false, batch);
      break;
    case Operation::kTruncate:
      AddEvent("t", {}, {}, {}, batch).shape = truncate_;
      break;
  }
  return std::span<const Record>(batch.records.first(batch.size));
}

absl::Status BoundTable::ReadImages(const Change& change, Arena& arena, Images& images) {
  const bool may_move = !change.before.empty() && !change.after.empty();
  const bool needs_key = key_.schema() != nullptr && (demand_.key || may_move);
  if (!change.before.empty()) {
    CHECK(change.before.size() == cell_count_);
    // An old key that lacks a column would be made up, and the update taken for a change of key.
    const bool is_whole = identity_has_key_ || !change.before_is_key_only;
    if (needs_key && is_whole) RETURN_IF_ERROR(key_.Read(change.before, {}, arena, images.old_key));
    if (demand_.fields[EnvelopeField::kBefore]) {
      RETURN_IF_ERROR(row_.Read(change.before, {}, arena, images.before));
    }
  }
  if (!change.after.empty()) {
    CHECK(change.after.size() == cell_count_);
    if (needs_key) RETURN_IF_ERROR(key_.Read(change.after, change.before, arena, images.new_key));
    if (demand_.fields[EnvelopeField::kAfter]) {
      RETURN_IF_ERROR(row_.Read(change.after, change.before, arena, images.after));
    }
  }
  return absl::OkStatus();
}

void BoundTable::AddUpdate(const Images& images, Batch& batch) {
  if (context_.skip_idle_updates && SameValue(images.before, images.after)) return;
  if (images.old_key.is_null() || SameValue(images.old_key, images.new_key)) {
    if (!context_.skipped.updates)
      AddEvent("u", images.new_key, images.before, images.after, batch);
    return;
  }
  if (!context_.skipped.deletes) AddDelete(images, /*key_changed=*/true, batch);
  if (context_.skipped.inserts) return;
  Record& create = AddEvent("c", images.new_key, {}, images.after, batch);
  create.shape = moved_create_;
  create.headers = HeadersAfter(images.old_key, batch.arena);
}

void BoundTable::AddDelete(const Images& images, bool key_changed, Batch& batch) {
  Record& event = AddEvent("d", images.old_key, images.before, {}, batch);
  if (key_changed) {
    event.shape = moved_delete_;
    event.headers = HeadersAfter(images.new_key, batch.arena);
  }
  if (!context_.tombstones) return;
  Record& tombstone = batch.records[batch.size++] = event;
  tombstone.shape = key_changed ? moved_tombstone_ : tombstone_;
  tombstone.value = Value();
}

Record& BoundTable::AddEvent(const char* op, Value key, Value before, Value after, Batch& batch) {
  const Provenance& provenance = batch.provenance;
  const std::span<Value> fields = batch.arena.Allocate<Value>(EnvelopeField::kCount);
  fields[EnvelopeField::kBefore] = before;
  fields[EnvelopeField::kAfter] = after;
  if (demand_.fields[EnvelopeField::kSource]) {
    fields[EnvelopeField::kSource] =
        context_.source.Make(schema_name_, table_name_, provenance, batch.arena);
  }
  if (context_.counts && *op != 'r') {
    fields[EnvelopeField::kTransaction] =
        context_.counts->Count(qualified_name_, provenance, batch.arena);
  }
  fields[EnvelopeField::kOp] = Value::Text({op, 1});
  fields[EnvelopeField::kTsMs] = Value::Integer(provenance.now_us / 1000);
  fields[EnvelopeField::kTsUs] = Value::Integer(provenance.now_us);
  fields[EnvelopeField::kTsNs] = Value::Integer(provenance.now_us * 1000);

  Record& record = batch.records[batch.size++];
  record.shape = ordinary_;
  record.topic = topic_;
  record.key = key;
  record.value = Value::Items(fields);
  record.headers = context_.header_values;
  return record;
}

std::span<const Value> BoundTable::HeadersAfter(Value other_key, Arena& arena) const {
  const std::vector<Value>& usual = context_.header_values;
  const std::span<Value> headers = arena.Allocate<Value>(1 + usual.size());
  headers[0] = other_key;
  std::copy(usual.begin(), usual.end(), headers.begin() + 1);
  return headers;
}

KeptCell BoundTable::Report(const Reportable& column, const Cell& cell) const {
  KeptCell kept = {column.name};
  if (cell.state == Cell::State::kText) {
    kept.text = ToUtf8(encoding_, cell.text);
    kept.is_bytes = !kept.text;
    if (kept.is_bytes) kept.text = std::string(cell.text);
  }
  if (!column.rewrite) return kept;
  Arena arena;
  const Value value = column.rewrite(kept.text ? Value::Text(*kept.text) : Value(), arena);
  if (value.is_null()) return {column.name};
  return {column.name, std::string(value.text()), !IsUtf8(value.text())};
}

std::string BoundTable::EventId(const Change& change, absl::string_view id_column,
                                absl::FunctionRef<bool(const std::string&)> shown) const {
  const std::span<const Cell> row = change.after.empty() ? change.before : change.after;
  if (row.empty()) return "";
  const auto text = [&](const Reportable& column) {
    return shown(column.name) ? ValidUtf8(Report(column, row[column.cell]).text.value_or("")) : "";
  };
  for (const Reportable& column : reportable_) {
    if (column.name == id_column) return text(column);
  }
  std::vector<std::string> parts;
  for (const int cell : key_cells_) {
    for (const Reportable& column : reportable_) {
      if (column.cell == cell) parts.push_back(text(column));
    }
  }
  return absl::StrJoin(parts, ",");
}

std::vector<KeptCell> BoundTable::Keep(std::span<const Cell> row) const {
  std::vector<KeptCell> kept;
  for (const Reportable& column : reportable_) {
    if (row.empty() || row[column.cell].state == Cell::State::kUnchanged) continue;
    kept.push_back(Report(column, row[column.cell]));
  }
  return kept;
}

}  // namespace

absl::StatusOr<std::unique_ptr<TableEvents>> BindTableEvents(const Table& table,
                                                             EventContext& context) {
  ASSIGN_OR_RETURN(RowReader row, RowReader::ForRow(table, context.rows));
  ASSIGN_OR_RETURN(RowReader key, RowReader::ForKey(table, context.rows));
  return std::make_unique<BoundTable>(table, context, std::move(row), std::move(key));
}

}  // namespace walpost
