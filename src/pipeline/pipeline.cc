#include "walpost/pipeline/pipeline.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/envelope/envelope.h"
#include "walpost/envelope/notification_record.h"
#include "walpost/pipeline/metadata_headers.h"
#include "walpost/pipeline/route.h"
#include "walpost/pipeline/table_plan.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"
#include "walpost/transform/field_trace.h"

namespace walpost {
namespace {

class ConnectorPipeline final : public Pipeline {
 public:
  ConnectorPipeline(const Settings& settings, RouteContext context,
                    std::unique_ptr<Envelope> envelope)
      : context_(std::move(context)),
        envelope_(std::move(envelope)),
        route_(context_),
        metadata_(settings, context_.chain),
        skipped_(settings.skipped),
        signal_tables_(settings.signals.from_table ? settings.capture : TableFilter()),
        notification_topic_(settings.signals.notification_topic),
        notes_(envelope_->Notes()) {
    for (const Stage& stage : context_.chain) {
      absl::c_copy(stage.transform.notes, std::back_inserter(notes_));
    }
    if (settings.heartbeat_interval == absl::ZeroDuration()) return;
    if (const Output trial = RunHeartbeat({}); HoldsStream(trial.status())) {
      can_write_heartbeats_ = false;
      notes_.push_back(
          absl::StrCat("no heartbeat records are sent, and the slot advances without them: ",
                       trial.status().message()));
    }
  }

  std::unique_ptr<Plan> Compile(const Table& table) override {
    std::unique_ptr<Plan> plan = CompileTable(table, context_, *envelope_, metadata_);
    plan->carries_signals = signal_tables_.IsSignalTable(table.schema, table.name);
    return plan;
  }

  bool Hides(absl::string_view qualified_table_name, absl::string_view column_name) const override {
    const std::pair<std::string, std::string> names =
        absl::StrSplit(qualified_table_name, absl::MaxSplits('.', 1));
    const Table table = {.schema = names.first, .name = names.second};
    const Column column = {.name = std::string(column_name)};
    return envelope_->Hides(table, column) ||
           FieldTrace(context_.chain, envelope_->TableTopic(table))
                   .OfColumn(envelope_->FieldName(column.name)) != FieldTrace::Visibility::kShown;
  }

  Output ProcessMessage(const LogicalMessage& message, const Provenance& provenance) override {
    context_.arena.Reset();
    RETURN_IF_ERROR(metadata_.Read(message, context_.arena));
    return metadata_.AddTo(
        RunCounted(envelope_->Message(message, provenance, context_.arena), route_, *envelope_),
        context_.arena);
  }

  std::string EventId(const LogicalMessage& message) override {
    const std::vector<RouterColumns> routers = RoutersOf(context_.chain, std::nullopt);
    if (routers.empty() || !IsValidJson(message.content)) return "";
    Arena arena;
    const absl::StatusOr<const JsonNode*> root = IndexJsonShape(message.content, arena);
    if (!root.ok()) return "";
    for (const JsonNode* member = (*root)->first_child; member != nullptr; member = member->next) {
      if (UnescapeJson(member->key, arena) != routers.front().id) continue;
      if (member->type == Type::kString) return std::string(UnescapeJson(member->inside(), arena));
      if (!member->is_null() && member->child_count == 0) return std::string(member->text);
    }
    return "";
  }

  absl::StatusOr<std::string> Keep(const LogicalMessage& message) const override {
    const FieldTrace trace(context_.chain, envelope_->message_topic());
    const FieldPath content = {"message", "content"};
    const FieldTrace::Visibility visibility = trace.Of(content);
    if (visibility == FieldTrace::Visibility::kHidden) return "";
    if (visibility == FieldTrace::Visibility::kShown) return std::string(message.content);
    std::optional<std::string> redacted = trace.Redact(content, message.content);
    if (!redacted) return CannotRedact("the message's content");
    return *std::move(redacted);
  }

  void ReleaseMemory() override { context_.arena.Reset(); }

  Output Heartbeat(const Provenance& provenance) override {
    const Output output = RunHeartbeat(provenance);
    return output.ok() || can_write_heartbeats_ ? output : std::span<const EncodedRecord>();
  }

  Output Notify(const Notification& notification) override {
    context_.arena.Reset();
    const Record record = NotificationRecord(notification, notification_topic_, context_.arena);
    return route_.Run({&record, 1});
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

  const TraceOptions& tracing() const override { return metadata_.tracing(); }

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
  TableFilter signal_tables_;
  std::string notification_topic_;
  std::vector<std::string> notes_;
  bool can_write_heartbeats_ = true;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Pipeline>> Pipeline::Create(const Settings& settings,
                                                           absl::string_view run_id,
                                                           SchemaRegistries* registries) {
  RouteContext context = {.position_topic = settings.kafka.position_topic};
  ASSIGN_OR_RETURN(context.converters, Converters::Create(settings, registries));
  ASSIGN_OR_RETURN(context.chain, ReadChain(settings));
  ASSIGN_OR_RETURN(std::unique_ptr<Envelope> envelope, Envelope::Create(settings, run_id));
  return std::make_unique<ConnectorPipeline>(settings, std::move(context), std::move(envelope));
}

}  // namespace walpost
