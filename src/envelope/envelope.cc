#include "walpost/envelope/envelope.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/envelope/table_events.h"
#include "walpost/text/encoding.h"

namespace walpost {
namespace {

ShapePtr HeartbeatShape() {
  return std::make_shared<Shape>(
      Shape{Share(NamedSchema(Type::kStruct, "io.debezium.connector.common.ServerNameKey",
                              {{"serverName", RequiredSchema(Type::kString)}})),
            Share(NamedSchema(Type::kStruct, "io.debezium.connector.common.Heartbeat",
                              {{"ts_ms", RequiredSchema(Type::kInt64)}}))});
}

ShapePtr MessageShape(const SchemaPtr& source, const Schema& content) {
  const Field prefix{"prefix", OptionalSchema(Type::kString)};
  const SchemaPtr message =
      Share(NamedSchema(Type::kStruct, "io.debezium.connector.postgresql.Message",
                        {prefix, {"content", ShareOptional(content)}}));
  return std::make_shared<Shape>(Shape{
      Share(NamedSchema(Type::kStruct, "io.debezium.connector.postgresql.MessageKey", {prefix})),
      Share(NamedSchema(Type::kStruct, "io.debezium.connector.postgresql.MessageValue",
                        {{"op", RequiredSchema(Type::kString)},
                         {"ts_ms", OptionalSchema(Type::kInt64)},
                         {"source", source},
                         {"transaction", TransactionCounts::BlockSchema()},
                         {"message", message}}))});
}

Record& NewRecord(const ShapePtr& shape, absl::string_view topic, Arena& arena) {
  Record& record = arena.Allocate<Record>(1)[0];
  record.shape = shape.get();
  record.topic = topic;
  return record;
}

class DebeziumEnvelope final : public Envelope {
 public:
  DebeziumEnvelope(EventContext context, NameFilter message_prefixes,
                   absl::string_view topic_prefix)
      : context_(std::move(context)),
        message_prefixes_(std::move(message_prefixes)),
        topic_prefix_(topic_prefix),
        content_(RawBytesCodec(context_.rows.types.binary)),
        message_shape_(MessageShape(context_.source.schema(), content_.schema)),
        heartbeat_shape_(HeartbeatShape()),
        transaction_shape_(context_.counts ? TransactionCounts::BoundaryShape() : nullptr) {}

  void AddContextHeaders(absl::string_view run_id) {
    run_id_ = std::string(run_id);
    const std::pair<const char*, absl::string_view> headers[] = {
        {"connectorLogicalName", topic_prefix_},
        {"taskId", "0"},
        {"connectorName", "postgresql"},
        {"runId", run_id_}};
    for (const auto& [name, value] : headers) {
      context_.headers.push_back(
          {absl::StrCat("__debezium.context.", name), RequiredSchema(Type::kString)});
      context_.header_values.push_back(Value::Text(value));
    }
  }

  absl::StatusOr<std::unique_ptr<TableEvents>> Bind(const Table& table) override {
    return BindTableEvents(table, context_);
  }

  std::string TableTopic(const Table& table) const override { return names().TableTopic(table); }
  std::string FieldName(absl::string_view column) const override {
    return names().FieldName(column);
  }
  bool Masks(const Table& table, const Column& column) const override {
    return context_.rows.columns.Masks(table, column);
  }
  bool Hides(const Table& table, const Column& column) const override {
    const ColumnRules& rules = context_.rows.columns;
    return !rules.Includes(table, column) || rules.InReports(table, column) != nullptr;
  }

  Records Message(const LogicalMessage& message, const Provenance& provenance,
                  Arena& arena) override {
    if (context_.counts) context_.counts->Mark();
    if (!message_prefixes_.Allows(message.prefix)) return std::span<const Record>();
    if (!IsUtf8(message.prefix)) return EventFault("the message's prefix is not UTF-8");
    const Value prefix = Value::Text(message.prefix);
    const Value content = content_.Parse(message.content, arena).value_or(Value());
    const Value transaction =
        context_.counts && message.transactional
            ? context_.counts->Count("LOGICAL_DECODING_MESSAGE", provenance, arena)
            : Value();
    Record& record = NewRecord(message_shape_, names().message_topic(), arena);
    record.key = MakeItems({prefix}, arena);
    record.value = MakeItems({Value::Text("m"), Value::Integer(provenance.now_us / 1000),
                              context_.source.Make("", "", provenance, arena), transaction,
                              MakeItems({prefix, content}, arena)},
                             arena);
    return std::span<const Record>(&record, 1);
  }

  Records Heartbeat(const Provenance& provenance, Arena& arena) override {
    if (context_.counts) context_.counts->Mark();
    Record& record = NewRecord(heartbeat_shape_, names().heartbeat_topic(), arena);
    record.partition = 0;
    record.key = MakeItems({Value::Text(topic_prefix_)}, arena);
    record.value = MakeItems({Value::Integer(provenance.now_us / 1000)}, arena);
    return std::span<const Record>(&record, 1);
  }

  Records Begin(const Provenance& provenance, Arena& arena) override {
    if (!context_.counts) return std::span<const Record>();
    Record& record = NewRecord(transaction_shape_, names().transaction_topic(), arena);
    context_.counts->Begin(provenance, arena, record);
    return std::span<const Record>(&record, 1);
  }

  Records Commit(const Provenance& provenance, Arena& arena) override {
    if (!context_.counts) return std::span<const Record>();
    context_.counts->Mark();
    Record& record = NewRecord(transaction_shape_, names().transaction_topic(), arena);
    context_.counts->End(provenance, arena, record);
    return std::span<const Record>(&record, 1);
  }

  void Retract() override {
    if (context_.counts) context_.counts->Retract();
  }

  const std::string& message_topic() const override { return names().message_topic(); }
  const ShapePtr& message_shape() const override { return message_shape_; }
  const ShapePtr& heartbeat_shape() const override { return heartbeat_shape_; }
  const ShapePtr& transaction_shape() const override { return transaction_shape_; }

  std::vector<std::string> Notes() const override {
    std::vector<std::string> notes;
    if (context_.rows.null_on_failure) {
      notes.emplace_back(
          "a value that cannot be converted goes out as null; to stop at such a value, set "
          "event.converting.failure.handling.mode=fail");
    }
    return notes;
  }

 private:
  const Names& names() const { return context_.rows.names; }

  EventContext context_;
  NameFilter message_prefixes_;
  std::string topic_prefix_;
  std::string run_id_;
  Codec content_;
  ShapePtr message_shape_;
  ShapePtr heartbeat_shape_;
  ShapePtr transaction_shape_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Envelope>> Envelope::Create(const Settings& settings,
                                                           absl::string_view run_id) {
  const Options& options = settings.options;
  ASSIGN_OR_RETURN(RowSettings rows, RowSettings::Read(options, settings.topic_prefix));
  EventContext context{std::move(rows), SourceBlock(settings.topic_prefix, settings.database.name),
                       settings.skipped};
  ASSIGN_OR_RETURN(context.tombstones, options.Boolean("tombstones.on.delete", true));
  ASSIGN_OR_RETURN(context.skip_idle_updates,
                   options.Boolean("skip.messages.without.change", false));
  ASSIGN_OR_RETURN(const bool counted, options.Boolean("provide.transaction.metadata", false));
  if (counted) context.counts.emplace();
  ASSIGN_OR_RETURN(const bool headers, options.Boolean("extended.headers.enabled", true));
  ASSIGN_OR_RETURN(NameFilter prefixes, ReadNameFilter(options, "message.prefix"));

  auto envelope = std::make_unique<DebeziumEnvelope>(std::move(context), std::move(prefixes),
                                                     settings.topic_prefix);
  if (headers) envelope->AddContextHeaders(run_id);
  return envelope;
}

}  // namespace walpost
