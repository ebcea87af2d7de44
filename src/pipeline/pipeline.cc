#include "walpost/pipeline/pipeline.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "walpost/base/status.h"
#include "walpost/envelope/envelope.h"
#include "walpost/pipeline/metadata_headers.h"
#include "walpost/pipeline/route.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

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

// Runs the records of a change or a message, which counts in its transaction only if it is sent.
Output RunCounted(const Records& records, Route& route, Envelope& envelope) {
  if (!records.ok()) return records.status();
  Output output = route.Run(*records);
  if (!output.ok()) envelope.Retract();
  return output;
}

// A column that is excluded or masked does not keep its text, and so does not count.
std::optional<int> FindTypeColumn(const Table& table, const TableEvents& events) {
  const std::string probe(100, 'x');
  for (const KeptCell& cell : events.Keep(std::vector(table.columns.size(), Cell::Text(probe)))) {
    const std::string name = absl::AsciiStrToLower(cell.column);
    if (cell.text != probe || (name != "type" && name != "event_type" && name != "eventtype"))
      continue;
    const auto is_it = [&](const Column& column) { return column.name == cell.column; };
    return absl::c_find_if(table.columns, is_it) - table.columns.begin();
  }
  return std::nullopt;
}

class TablePlan final : public Plan {
 public:
  TablePlan(RouteContext& context, Envelope& envelope, std::unique_ptr<TableEvents> events,
            const Table& table, MetadataHeaders& metadata)
      : chain_(context.chain),
        arena_(context.arena),
        envelope_(envelope),
        events_(std::move(events)),
        route_(context),
        metadata_(metadata) {
    const Usage usage = ChainUsage(context.chain, events_->topic());
    id_column_ = usage.id_column;
    if (!id_column_.empty()) type_column = FindTypeColumn(table, *events_);
    metadata_cells_ = metadata.Find(table, /*is_outbox=*/!id_column_.empty());
    events_->Restrict(DemandOf(usage, *events_->shapes()[0]->value));
  }

  Output Process(const Change& change, const Provenance& provenance) override {
    arena_.Reset();
    // An update is dropped by the router, and must not be held for its metadata.
    const bool adds =
        change.operation <= Operation::kInsert && (!metadata_cells_.ok() || metadata_cells_->any());
    if (adds) {
      RETURN_IF_ERROR(metadata_cells_.status());
      RETURN_IF_ERROR(metadata_.Read(*metadata_cells_, change.after, arena_));
    }
    Output output = RunCounted(events_->Emit(change, provenance, arena_), route_, envelope_);
    return adds ? metadata_.AddTo(std::move(output), arena_) : std::move(output);
  }

  std::string EventId(const Change& change) const override {
    return events_->EventId(change, id_column_);
  }

  std::vector<KeptCell> Keep(std::span<const Cell> row) const override {
    std::vector<KeptCell> kept = events_->Keep(row);
    for (const Stage& stage : chain_) {
      // What follows the router works on the payload's members, and not on columns.
      if (!id_column_.empty() && !stage.transform.usage.id_column.empty()) break;
      if (!stage.transform.hides) continue;
      std::erase_if(kept, [&](const KeptCell& cell) { return stage.transform.hides(cell.column); });
    }
    return kept;
  }

 private:
  const std::vector<Stage>& chain_;
  Arena& arena_;
  Envelope& envelope_;
  std::unique_ptr<TableEvents> events_;
  Route route_;
  std::string id_column_;
  MetadataHeaders& metadata_;
  absl::StatusOr<MetadataHeaders::Cells> metadata_cells_;
};

// The plan of a table that the envelope refused. Nothing says which of its cells may leave the
// database, so none does.
class RefusingPlan final : public Plan {
 public:
  explicit RefusingPlan(absl::Status fault) : fault_(std::move(fault)) {}

  Output Process(const Change&, const Provenance&) override { return fault_; }
  std::string EventId(const Change&) const override { return ""; }
  std::vector<KeptCell> Keep(std::span<const Cell>) const override { return {}; }

 private:
  absl::Status fault_;
};

class ConnectorPipeline final : public Pipeline {
 public:
  ConnectorPipeline(const Settings& settings, RouteContext context,
                    std::unique_ptr<Envelope> envelope)
      : context_(std::move(context)),
        envelope_(std::move(envelope)),
        route_(context_),
        metadata_(settings),
        skipped_(settings.skipped),
        notes_(envelope_->Notes()) {
    for (const Stage& stage : context_.chain) {
      absl::c_copy(stage.transform.notes, std::back_inserter(notes_));
    }
    if (settings.heartbeat_interval == absl::ZeroDuration()) return;
    if (const Output trial = RunHeartbeat({}); !trial.ok()) {
      notes_.push_back(
          absl::StrCat("no heartbeat records are sent, and the slot advances without "
                       "them: ",
                       trial.status().message()));
    }
  }

  std::unique_ptr<Plan> Compile(const Table& table) override {
    absl::StatusOr<std::unique_ptr<TableEvents>> events = envelope_->Bind(table);
    if (!events.ok()) return std::make_unique<RefusingPlan>(events.status());
    return std::make_unique<TablePlan>(context_, *envelope_, *std::move(events), table, metadata_);
  }

  absl::Status CheckTable(const Table& table) override {
    ASSIGN_OR_RETURN(const std::unique_ptr<TableEvents> events, envelope_->Bind(table));
    const bool is_outbox = !ChainUsage(context_.chain, events->topic()).id_column.empty();
    RETURN_IF_ERROR(metadata_.Find(table, is_outbox).status());
    return Route(context_).Check(*events->shapes()[0], events->topic());
  }

  Output ProcessMessage(const LogicalMessage& message, const Provenance& provenance) override {
    context_.arena.Reset();
    RETURN_IF_ERROR(metadata_.Read(message, context_.arena));
    return metadata_.AddTo(
        RunCounted(envelope_->Message(message, provenance, context_.arena), route_, *envelope_),
        context_.arena);
  }

  std::string EventId(const LogicalMessage& message) override {
    const auto router = absl::c_find_if(context_.chain, [](const Stage& stage) {
      return !stage.transform.usage.id_column.empty();
    });
    if (router == context_.chain.end() || !IsValidJson(message.content)) return "";
    Arena arena;
    const absl::StatusOr<const JsonNode*> root = IndexJson(message.content, arena);
    if (!root.ok()) return "";
    for (const JsonNode* member = (*root)->first_child; member != nullptr; member = member->next) {
      if (UnescapeJson(member->key, arena) != router->transform.usage.id_column) continue;
      if (member->type == Type::kString) return std::string(UnescapeJson(member->inside(), arena));
      if (!member->is_null() && member->child_count == 0) return std::string(member->text);
    }
    return "";
  }

  Output Heartbeat(const Provenance& provenance) override {
    return RunHeartbeat(provenance).value_or(std::span<const EncodedRecord>());
  }

  Output Begin(const Provenance& provenance) override { return Run(&Envelope::Begin, provenance); }
  Output Commit(const Provenance& provenance) override {
    return Run(&Envelope::Commit, provenance);
  }

  void Retract() override { envelope_->Retract(); }

  bool NeedsOnlyInserts() const override {
    if (!skipped_.truncates) return false;
    if (skipped_.updates && skipped_.deletes) return true;
    // Transaction metadata counts the changes that a transform goes on to drop.
    return envelope_->transaction_shape() == nullptr &&
           ChainUsage(context_.chain, std::nullopt).only_inserts;
  }

  std::vector<std::string> Notes() const override { return notes_; }

 private:
  Output Run(Records (Envelope::*emit)(const Provenance&, Arena&), const Provenance& provenance) {
    context_.arena.Reset();
    ASSIGN_OR_RETURN(const auto records, (*envelope_.*emit)(provenance, context_.arena));
    if (records.empty()) return std::span<const EncodedRecord>();
    return route_.Run(records);
  }

  Output RunHeartbeat(const Provenance& provenance) {
    return Run(&Envelope::Heartbeat, provenance);
  }

  RouteContext context_;
  std::unique_ptr<Envelope> envelope_;
  Route route_;  // For all that comes from no table.
  MetadataHeaders metadata_;
  SkippedOperations skipped_;
  std::vector<std::string> notes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Pipeline>> Pipeline::Create(const Settings& settings,
                                                           absl::string_view run_id) {
  RouteContext context = {.position_topic = settings.kafka.position_topic};
  ASSIGN_OR_RETURN(context.converters, Converters::Create(settings));
  ASSIGN_OR_RETURN(context.chain, ReadChain(settings));
  ASSIGN_OR_RETURN(std::unique_ptr<Envelope> envelope, Envelope::Create(settings, run_id));
  return std::make_unique<ConnectorPipeline>(settings, std::move(context), std::move(envelope));
}

}  // namespace walpost
