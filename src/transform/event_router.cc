// The outbox event router: turns the insert of an outbox row into the event that the row holds.
#include "absl/algorithm/container.h"
#include "absl/container/node_hash_map.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/text/json_text.h"
#include "walpost/text/member_losses.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/lossy_expansion.h"
#include "walpost/transform/outbox_layout.h"
#include "walpost/transform/topic_rewriter.h"

namespace walpost {
namespace {

// What the steps of all tables share.
struct EventRouter {
  EventRouterOptions options;
  TopicRewriter topics;
  // Debezium names an envelope's schema after the first event with its version, or with none
  // configured its payload's schema, whatever the topics of later ones.
  Memo<std::string> envelope_names;
};

bool IsBlankPayload(const Schema& schema, const Value& payload) {
  return payload.is_null() ||
         (schema.type == Type::kString &&
          absl::c_all_of(payload.text(), [](unsigned char byte) { return byte <= ' '; }));
}

// Appends what tells one payload's schema from another's.
void AppendSchemaOutline(const Schema& schema, const Value& value, TextWriter& out) {
  out.Append(static_cast<char>('A' + 2 * static_cast<int>(schema.type) + schema.optional));
  out.Append(schema.name);
  if (schema.type == Type::kDocument && !value.is_null()) {
    const absl::StatusOr<const JsonNode*> tree = IndexJsonShape(value.text(), out.arena());
    if (tree.ok()) AppendOutline(**tree, out);
  }
  if (schema.items) AppendSchemaOutline(*schema.items, Value(), out);
  for (size_t i = 0; i < schema.fields.size(); ++i) {
    out.Append(schema.fields[i].name);
    AppendSchemaOutline(*schema.fields[i].schema, value.is_null() ? value : value.items()[i], out);
  }
  out.Append(')');
}

// Routes the inserts of one shape.
class InsertRouter {
 public:
  InsertRouter(EventRouter& router, const Shape& input, const Schema& row, OutboxLayout layout)
      : router_(router),
        options_(router.options),
        row_name_(row.name),
        layout_(std::move(layout)),
        lossy_(options_.payload.name, options_.document),
        plain_{SchemaAfterLosses(layout_.key_schema), layout_.payload_schema, input.headers} {
    absl::c_copy(layout_.header_fields, std::back_inserter(plain_.headers));
    tombstone_ = WithSchema(plain_, Side::kValue, nullptr);
    expanded_ = WithSchema(plain_, Side::kValue,
                           Share({.type = Type::kDocument,
                                  .optional = true,
                                  .name = options_.payload.name,
                                  .document = options_.document}));
    expands_ = options_.expand && plain_.value->type == Type::kString;
    // PostgreSQL has checked json and jsonb. Parameters mark a column that was masked or cut.
    is_json_ = plain_.value->name == "io.debezium.data.Json" && plain_.value->parameters.empty();
  }

  const Shape* UsualShape() const {
    return layout_.has_envelope ? nullptr : expands_ ? &expanded_ : &plain_;
  }

  bool IsFromData(const Shape& shape) const {
    const auto lossy = lossy_shapes_.find(shape.value.get());
    return &shape == &tombstone_ || (expands_ && &shape == &plain_) || lossy != lossy_shapes_.end();
  }

  absl::Status Route(std::span<const Value> row, Record& record, Scratch& scratch) {
    if (row[layout_.route].is_null()) {
      return EventFault("the column '", options_.route.name, "', which names the topic, is NULL");
    }
    record.topic = row[layout_.route].text();
    record.key = layout_.key.Read(row);
    if (layout_.key_schema->document.is_member) [[unlikely]] {
      RETURN_IF_ERROR(ApplyMemberLosses(*layout_.key_schema, record.key, scratch.arena));
    }
    record.partition.reset();
    if (layout_.partition && !row[*layout_.partition].is_null()) {
      record.partition = row[*layout_.partition].integer();
    }
    if (layout_.timestamp) {
      ASSIGN_OR_RETURN(const std::optional<int64_t> time_ms, layout_.TimestampMs(row));
      if (time_ms) record.timestamp_ms = time_ms;
    }
    AppendHeaders(layout_.headers, row, record, scratch.arena);
    RETURN_IF_ERROR(SetPayload(layout_.payload.Read(row), record, scratch));
    if (layout_.has_envelope) Envelop(row, record, scratch);
    if (options_.tombstone_on_empty && IsBlankPayload(*plain_.value, layout_.payload.Read(row))) {
      record.shape = &tombstone_;
      record.value = Value();
    }
    return router_.topics.Rewrite(record.topic, scratch.arena);
  }

 private:
  absl::Status SetPayload(const Value& payload, Record& record, Scratch& scratch) {
    record.shape = &plain_;
    record.value = payload;
    if (!expands_ || payload.is_null()) return absl::OkStatus();
    absl::string_view json = payload.text();
    if (options_.copies_debezium &&
        (ExpandLossily(json, record, scratch) || !options_.hides_members))
      return absl::OkStatus();
    if (!OpensJsonContainer(json) || !(is_json_ || IsValidJson(json))) [[unlikely]] {
      if (!std::exchange(warned_of_text_, true)) {
        LogWarning("a payload in the column '", options_.payload.name,
                   "' is not a JSON object or array; such payloads are sent as strings");
      }
      return absl::OkStatus();
    }
    if (options_.losses.any()) {
      ASSIGN_OR_RETURN(json, ApplyLosses(json, options_.losses, scratch.arena));
    }
    record.shape = &expanded_;
    record.value = Value::Document(json);
    return absl::OkStatus();
  }

  bool ExpandLossily(absl::string_view json, Record& record, Scratch& scratch) {
    const std::optional<LossyExpansion::Expanded> expanded = lossy_.Expand(json, scratch);
    if (!expanded) return false;
    const auto [shape, is_new] = lossy_shapes_.try_emplace(expanded->schema.get());
    if (is_new) shape->second = WithSchema(plain_, Side::kValue, expanded->schema);
    record.shape = &shape->second;
    record.value = expanded->value;
    return true;
  }

  // Puts the record's value into a struct, beside the columns placed in the envelope.
  void Envelop(std::span<const Value> row, Record& record, Scratch& scratch) {
    const Value version = layout_.schema_version ? row[*layout_.schema_version] : Value();
    TextWriter identity(scratch.arena);
    if (!layout_.schema_version) AppendSchemaOutline(*record.shape->value, record.value, identity);
    if (!version.is_null()) identity.AppendInteger(version.integer());
    const size_t identity_size = identity.size();
    identity.Append(' ');
    identity.AppendInteger(reinterpret_cast<intptr_t>(record.shape));
    auto shape = enveloped_.find(identity.text());
    if (shape == enveloped_.end()) {
      Schema schema = {.type = Type::kStruct,
                       .name = EnvelopeName(identity.text().substr(0, identity_size), record.topic),
                       .fields = layout_.envelope_fields};
      if (!version.is_null()) schema.version = version.integer();
      schema.fields[0].schema = record.shape->value;
      scratch.kept_bytes += identity.size() + schema.name.size();
      shape = enveloped_
                  .emplace(std::string(identity.text()),
                           WithSchema(plain_, Side::kValue, Share(std::move(schema))))
                  .first;
    }
    const std::span<Value> items = Pick(layout_.envelope, row, 0, scratch.arena);
    items[0] = record.value;
    record.shape = &shape->second;
    record.value = Value::Items(items);
  }

  std::string EnvelopeName(absl::string_view identity, absl::string_view routing_value) {
    if (const std::string* name = router_.envelope_names.Find(identity)) return *name;
    std::string name = row_name_;
    name.insert(name.rfind('.') + 1, absl::StrCat(routing_value, name.empty() ? "" : "."));
    return *router_.envelope_names.Add(identity, name, name.size());
  }

  EventRouter& router_;
  const EventRouterOptions& options_;
  std::string row_name_;
  OutboxLayout layout_;
  LossyExpansion lossy_;
  Shape plain_;
  Shape expanded_;
  Shape tombstone_;
  absl::node_hash_map<const Schema*, Shape> lossy_shapes_;
  absl::node_hash_map<std::string, Shape> enveloped_;
  bool expands_ = false;
  bool is_json_ = false;
  bool warned_of_text_ = false;
};

// Tells a table's inserts from its other changes.
class EventRouterStep final : public Step {
 public:
  static BoundStep Bind(EventRouter& router, const Shape& input) {
    if (input.value == nullptr) return MakeDropStep();
    if (!IsChangeEvent(input.value)) return nullptr;
    auto step = std::make_unique<EventRouterStep>();
    step->on_update_ = router.options.on_update;
    ASSIGN_OR_RETURN(step->op_, RequireField(*input.value, "op"));
    ASSIGN_OR_RETURN(step->after_, RequireField(*input.value, "after"));
    ASSIGN_OR_RETURN(step->ts_ms_, RequireField(*input.value, "ts_ms"));
    const Schema& row = *input.value->fields[step->after_].schema;
    absl::StatusOr<OutboxLayout> layout = OutboxLayout::Find(router.options, row);
    step->fault_ = layout.status();
    if (layout.ok()) step->inserts_.emplace(router, input, row, *std::move(layout));
    return step;
  }

  absl::Status Apply(Record& record, Scratch& scratch) override {
    record.shape = nullptr;
    if (record.value.is_null()) return absl::OkStatus();
    const std::span<const Value> event = record.value.items();
    const absl::string_view op = event[op_].text();
    if (op == "d") return absl::OkStatus();
    if (op == "u") return DropUpdate(record.topic);
    if (event[after_].is_null()) {
      return EventFault("a TRUNCATE holds no event; add t to `skipped.operations`");
    }
    if (!inserts_) return fault_;
    record.timestamp_ms.reset();
    if (!event[ts_ms_].is_null()) record.timestamp_ms = event[ts_ms_].integer();
    return inserts_->Route(event[after_].items(), record, scratch);
  }

  absl::StatusOr<const Shape*> InsertShape() const override {
    if (!inserts_) return fault_;
    return inserts_->UsualShape();
  }

  bool IsFromData(const Shape& shape) const override {
    return inserts_ && inserts_->IsFromData(shape);
  }

 private:
  using OnUpdate = EventRouterOptions::OnUpdate;

  absl::Status DropUpdate(absl::string_view topic) {
    if (on_update_ == OnUpdate::kFatal) {
      return EventFault("an outbox row was updated, and `table.op.invalid.behavior` is fatal");
    }
    // An outbox that is also polled sees an update for every row, so the log thins out.
    if (++updates_ == next_logged_update_) {
      next_logged_update_ *= 10;
      Log(on_update_ == OnUpdate::kWarn ? LogLevel::kWarning : LogLevel::kError,
          absl::StrCat("ignored an update of an outbox row in ", topic, " (", updates_,
                       " so far); only inserts are events"));
    }
    return absl::OkStatus();
  }

  OnUpdate on_update_ = OnUpdate::kWarn;
  int op_ = 0;
  int after_ = 0;
  int ts_ms_ = 0;
  std::optional<InsertRouter> inserts_;
  absl::Status fault_;  // Why there is no `inserts_`.
  uint64_t updates_ = 0;
  uint64_t next_logged_update_ = 1;
};

std::vector<FieldMove> MovesOf(const EventRouterOptions& options) {
  std::vector<FieldMove> moves = {{{"after", options.payload.name}, {}}};
  for (const Placement& placement : options.placements) {
    if (placement.place != Placement::Place::kEnvelope) continue;
    moves.front().to = {"payload"};
    moves.push_back({{"after", placement.column.name}, {placement.alias}});
  }
  return moves;
}

std::vector<FieldMove> HeaderCopiesOf(const EventRouterOptions& options) {
  std::vector<FieldMove> copies = {{{"after", options.id.name}, HeaderPath("id")}};
  for (const Placement& placement : options.placements) {
    if (placement.place == Placement::Place::kHeader)
      copies.push_back({{"after", placement.column.name}, HeaderPath(placement.alias)});
  }
  return copies;
}

}  // namespace

absl::StatusOr<Transform> MakeEventRouter(const TransformConfig& config) {
  ASSIGN_OR_RETURN(const EventRouterOptions options, EventRouterOptions::Read(config));
  ASSIGN_OR_RETURN(Replacement topics,
                   ReadReplacement(config.options, {"route.topic.regex", "(?<routedByValue>.*)"},
                                   {"route.topic.replacement", "outbox.event.${routedByValue}"}));
  auto router =
      std::make_shared<EventRouter>(EventRouter{options, TopicRewriter(std::move(topics))});
  return Transform{
      .bind = [router](const Shape& input) { return EventRouterStep::Bind(*router, input); },
      .usage = {.kind = Usage::Kind::kReplaces,
                .fields = {"after", "op", "ts_ms"},
                .columns = options.Columns(),
                .uses_key = false,
                .keeps_topic = false,
                .only_inserts = options.on_update != EventRouterOptions::OnUpdate::kFatal,
                .routes_by_data = true,
                .router =
                    RouterColumns{options.id.name, options.key.name, options.route.name,
                                  options.payload.name, options.type.name, options.timestamp.name}},
      .notes = options.notes,
      .expands_json = options.expand,
      .tracing = options.tracing,
      .moves = MovesOf(options),
      .keeps_only_moved = true,
      .copies = HeaderCopiesOf(options)};
}

}  // namespace walpost
