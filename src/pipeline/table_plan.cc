#include "walpost/pipeline/table_plan.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/transform/field_trace.h"

namespace walpost {
namespace {

using Visibility = FieldTrace::Visibility;

Demand DemandOf(const Usage& usage, const Schema& event) {
  if (usage.kind != Usage::Kind::kReplaces) return {};
  Demand demand = {.key = usage.uses_key, .fields = 0};
  for (const std::string& name : usage.fields) {
    if (const std::optional<int> field = event.Find(name)) demand.fields.set(*field);
  }
  if (!usage.columns) return demand;
  std::vector<int> columns;
  const std::vector<Field>& row = event.fields[EnvelopeField::kAfter].schema->fields;
  for (size_t i = 0; i < row.size(); ++i) {
    if (absl::c_linear_search(*usage.columns, row[i].name)) columns.push_back(static_cast<int>(i));
  }
  demand.columns = std::move(columns);
  return demand;
}

class TablePlan final : public Plan {
 public:
  TablePlan(const Table& table, RouteContext& context, Envelope& envelope,
            std::unique_ptr<TableEvents> events, MetadataHeaders& metadata)
      : table_(table),
        arena_(context.arena),
        envelope_(envelope),
        events_(std::move(events)),
        route_(context),
        trace_(context.chain, events_->topic()),
        metadata_(metadata) {
    const Usage usage = ChainUsage(context.chain, events_->topic());
    const Demand demand = DemandOf(usage, *events_->shapes()[0]->value);
    fault_ = mask_fault = events_->CheckMasks(demand);
    fault_.Update(events_->Restrict(demand));
    sent_cells = events_->SentCells();
    key_cells = events_->key_cells();
    rows_choose_topic = absl::c_any_of(context.chain, [](const Stage& stage) {
      return stage.transform.usage.routes_by_data && !stage.transform.usage.router;
    });
    if (usage.router) {
      id_column_ = usage.router->id;
      type_column = FindTypeColumn();
    }
    FindRouter(context.chain);
    BindMetadata(/*is_routed=*/usage.router.has_value());
    FindKeyFaults(usage.uses_key);
  }

  Output Process(const Change& change, const Provenance& provenance) override {
    arena_.Reset();
    // An update is dropped by the router, and must not be held for its metadata.
    const bool is_new = change.operation <= Operation::kInsert;
    const bool adds = is_new ? !metadata_cells_.ok() || metadata_cells_->any()
                             : update_cells_.any() && change.operation == Operation::kUpdate;
    Output output = RunCounted(events_->Emit(change, provenance, arena_), route_, envelope_);
    if (output.ok() && output->empty()) return output;
    absl::Status status = FaultOf(change, output);
    if (status.ok() && adds) status = metadata_cells_.status();
    if (status.ok() && adds && output.ok())
      status = metadata_.Read(is_new ? *metadata_cells_ : update_cells_, change.after, arena_);
    if (!status.ok()) [[unlikely]] {
      envelope_.Retract();
      return status;
    }
    return adds ? metadata_.AddTo(std::move(output), arena_) : std::move(output);
  }

  absl::Status Check() override {
    RETURN_IF_ERROR(fault_);
    RETURN_IF_ERROR(metadata_cells_.status());
    RETURN_IF_ERROR(route_.Check(*events_->shapes()[0], events_->topic()));
    // With no replica identity, PostgreSQL itself refuses a delete that it would have to publish.
    if ((key_outside_identity_.ok() && new_key_outside_identity_.ok()) ||
        absl::c_none_of(table_.columns, std::mem_fn(&Column::in_replica_identity))) {
      return absl::OkStatus();
    }
    // Only a trial shows whether the transforms let a delete through.
    const std::vector<Cell> old_row(table_.columns.size());
    const Change trial = {Operation::kDelete, old_row, /*before_is_key_only=*/true};
    arena_.Reset();
    const Output output = RunCounted(events_->Emit(trial, {}, arena_), route_, envelope_);
    envelope_.Retract();
    return output.ok() && output->empty() ? absl::OkStatus() : FaultOf(trial, output);
  }

  std::string EventId(const Change& change) const override {
    return events_->EventId(change, id_column_,
                            [&](const std::string& column) { return IsShown(column); });
  }

  std::vector<KeptCell> Keep(std::span<const Cell> row) const override {
    std::vector<KeptCell> kept;
    for (KeptCell& cell : events_->Keep(row)) {
      if (VisibilityOf(cell.column) != Visibility::kHidden && Redact(cell))
        kept.push_back(std::move(cell));
    }
    return kept;
  }

  absl::Status CheckKeep(const Change& change) const override {
    for (const std::span<const Cell> row : {change.before, change.after}) {
      for (KeptCell& cell : events_->Keep(row)) {
        if (!Redact(cell)) return CannotRedact(absl::StrCat("the column '", cell.column, "'"));
      }
    }
    return absl::OkStatus();
  }

 private:
  // Why the records of `change`, of which there are some, must not be sent.
  absl::Status FaultOf(const Change& change, const Output& output) const {
    if (change.operation == Operation::kTruncate) return absl::OkStatus();
    RETURN_IF_ERROR(fault_);
    if (change.operation == Operation::kDelete && change.before_is_key_only) {
      RETURN_IF_ERROR(key_outside_identity_);
    }
    if (change.before.empty() && change.operation != Operation::kUpdate) return absl::OkStatus();
    for (const int cell : sent_key_cells_) {
      if (change.after.empty() || change.after[cell].state != Cell::State::kUnchanged) continue;
      if (change.before.empty() || change.before[cell].state != Cell::State::kText)
        return KeyOutsideIdentity(cell, "an update that leaves its large value untouched");
    }
    // A tombstone has no value for ValueToKey to read, so it keeps the table's key.
    if (change.before_is_key_only && output.ok() && SendsOldRow(change, *output))
      return new_key_outside_identity_;
    return absl::OkStatus();
  }

  static bool SendsOldRow(const Change& change, std::span<const EncodedRecord> records) {
    // An update yields several records if it changes the key: a delete, and then a create.
    const bool has_delete = change.operation == Operation::kDelete || records.size() > 1;
    return has_delete && records.front().value.has_value();
  }

  absl::Status KeyOutsideIdentity(int cell, absl::string_view change) const {
    return TableFault("the key of ", table_.QualifiedName(), " has the column '",
                      table_.columns[cell].name, "', which PostgreSQL does not send for ", change,
                      " because it is outside the replica identity; key the table by the "
                      "identity's columns with `message.key.columns`, or leave such changes out "
                      "with `skipped.operations`. REPLICA IDENTITY FULL fixes later changes");
  }

  void FindKeyFaults(bool uses_key) {
    if (uses_key) sent_key_cells_ = key_cells;
    for (int cell = 0; cell < std::ssize(table_.columns); ++cell) {
      const Column& column = table_.columns[cell];
      if (column.in_replica_identity) continue;
      if (absl::c_linear_search(sent_key_cells_, cell))
        key_outside_identity_.Update(KeyOutsideIdentity(cell, "a delete"));
      if (trace_.BecomesKey({"before", envelope_.FieldName(column.name)}))
        new_key_outside_identity_.Update(KeyOutsideIdentity(cell, "a delete"));
    }
  }

  void FindRouter(const std::vector<Stage>& chain) {
    const auto find = [&](std::string& name) {
      const auto found = absl::c_find_if(table_.columns, [&](const Column& column) {
        return envelope_.FieldName(column.name) == name;
      });
      name = found == table_.columns.end() ? "" : found->name;
      return !name.empty();
    };
    for (RouterColumns columns : RoutersOf(chain, events_->topic())) {
      if (!find(columns.id) || !find(columns.key) || !find(columns.route) || !find(columns.payload))
        continue;
      find(columns.timestamp);
      if (const std::optional<int> usual = FindTypeColumn(); !find(columns.type) && usual)
        columns.type = table_.columns[*usual].name;
      router = std::move(columns);
      is_outbox = true;
      return;
    }
  }

  void BindMetadata(bool is_routed) {
    metadata_cells_ = metadata_.Find(table_, is_routed);
    if (!metadata_cells_.ok() || !metadata_cells_->any()) return;
    const MetadataHeaders::HeaderCells cells = *metadata_cells_;
    for (const std::optional<size_t> cell : {cells.headers, cells.trace, cells.trace_state}) {
      if (!cell || !envelope_.Masks(table_, table_.columns[*cell])) continue;
      metadata_cells_ = mask_fault =
          TableFault("the column '", table_.columns[*cell].name,
                     "' is masked, but would go out in the clear as headers; take it "
                     "out of `column.mask.*`, or stop making headers of it");
    }
    if (metadata_cells_.ok()) trace_cell = cells.trace;
    if (!metadata_.tracing().covers_updates) return;
    update_cells_ = cells;
    update_cells_.headers.reset();
  }

  // A column that is excluded, masked or cut does not keep its text, and so does not count.
  std::optional<int> FindTypeColumn() const {
    const std::string probe(100, 'x');
    for (const KeptCell& cell : Keep(std::vector(table_.columns.size(), Cell::Text(probe)))) {
      const std::string name = absl::AsciiStrToLower(cell.column);
      if (cell.text != probe || (name != "type" && name != "event_type" && name != "eventtype"))
        continue;
      const auto is_it = [&](const Column& column) { return column.name == cell.column; };
      return absl::c_find_if(table_.columns, is_it) - table_.columns.begin();
    }
    return std::nullopt;
  }

  Visibility VisibilityOf(const std::string& column) const {
    const std::string name = envelope_.FieldName(column);
    const Schema& row = *events_->shapes()[0]->value->fields[EnvelopeField::kAfter].schema;
    const std::optional<int> field = row.Find(name);
    return trace_.OfColumn(name, field && row.fields[*field].schema->type != Type::kStruct);
  }
  bool IsShown(const std::string& column) const {
    return VisibilityOf(column) == Visibility::kShown;
  }

  // Takes the hidden members out of a cell. False if that cannot be done.
  bool Redact(KeptCell& cell) const {
    if (!cell.text || VisibilityOf(cell.column) != Visibility::kMembersHidden) return true;
    cell.text = trace_.Redact({"after", envelope_.FieldName(cell.column)}, *cell.text);
    return cell.text.has_value();
  }

  const Table table_;
  Arena& arena_;
  Envelope& envelope_;
  std::unique_ptr<TableEvents> events_;
  Route route_;
  FieldTrace trace_;
  std::string id_column_;
  MetadataHeaders& metadata_;
  absl::StatusOr<MetadataHeaders::HeaderCells> metadata_cells_;
  MetadataHeaders::HeaderCells update_cells_;
  std::vector<int> sent_key_cells_;  // Empty if no record has the table's key.
  absl::Status fault_;               // Of every row.
  // Of an old row that has only the replica identity: for the table's key, and for ValueToKey's.
  absl::Status key_outside_identity_;
  absl::Status new_key_outside_identity_;
};

// The plan of a table that the envelope refused. Nothing says which of its cells may leave the
// database, so none does.
class RefusingPlan final : public Plan {
 public:
  explicit RefusingPlan(const absl::Status& fault) : fault_(Reclassify(fault, Fault::kTable)) {}

  Output Process(const Change&, const Provenance&) override { return fault_; }
  absl::Status Check() override { return fault_; }
  std::string EventId(const Change&) const override { return ""; }
  std::vector<KeptCell> Keep(std::span<const Cell>) const override { return {}; }
  absl::Status CheckKeep(const Change&) const override { return fault_; }

 private:
  absl::Status fault_;
};

}  // namespace

std::unique_ptr<Plan> CompileTable(const Table& table, RouteContext& context, Envelope& envelope,
                                   MetadataHeaders& metadata) {
  absl::StatusOr<std::unique_ptr<TableEvents>> events = envelope.Bind(table);
  if (!events.ok()) return std::make_unique<RefusingPlan>(events.status());
  return std::make_unique<TablePlan>(table, context, envelope, *std::move(events), metadata);
}

Output RunCounted(const Records& records, Route& route, Envelope& envelope) {
  if (!records.ok()) return records.status();
  Output output = route.Run(*records);
  if (!output.ok()) envelope.Retract();
  return output;
}

absl::Status CannotRedact(absl::string_view what) {
  return TableFault("a transform hides members of ", what,
                    ", which is not a JSON object here, so a dead letter would either lose it or "
                    "show them; fix the cause, or skip the event, whose letter then lacks it");
}

}  // namespace walpost
