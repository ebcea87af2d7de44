// ByLogicalTableRouter, and ToLogicalTopicRouter as it is now called: sends several tables to one
// topic, and keeps their keys apart.
#include "absl/container/node_hash_map.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"
#include "walpost/transform/topic_rewriter.h"

namespace walpost {
namespace {

struct LogicalRouter {
  Replacement topics;
  std::string key_field;  // Empty if keys are left without one.
  std::optional<Replacement> key_values;
};

Schema RenamedSchema(Schema schema, absl::string_view topic, absl::string_view suffix) {
  schema.name = absl::StrCat(topic, suffix);
  return schema;
}

class LogicalRouterStep final : public Step {
 public:
  LogicalRouterStep(const LogicalRouter& router, const Shape& input)
      : router_(router), input_(input) {}

  absl::Status Apply(Record& record, Scratch& scratch) override {
    auto found = destinations_.find(record.topic);
    if (found == destinations_.end()) {
      ASSIGN_OR_RETURN(Destination destination, FindDestination(record.topic));
      found = destinations_.emplace(std::string(record.topic), std::move(destination)).first;
      scratch.kept_bytes += sizeof(Schema) + 3 * record.topic.size();
    }
    const Destination& destination = found->second;
    if (destination.topic.empty()) return absl::OkStatus();
    record.topic = destination.topic;
    record.shape = record.key.is_null() ? &destination.keyless : &destination.keyed;
    if (record.key.is_null()) return absl::OkStatus();
    RETURN_IF_ERROR(destination.key_fault);
    if (router_.key_field.empty()) return absl::OkStatus();
    const std::span<Value> key = Extend(record.key.items(), 1, scratch.arena);
    key.back() = Value::Text(destination.key_value);
    record.key = Value::Items(key);
    return absl::OkStatus();
  }

 private:
  struct Destination {
    std::string topic;  // Empty if records stay as they are.
    std::string key_value;
    Shape keyless;
    Shape keyed;
    absl::Status key_fault;
  };

  absl::StatusOr<Destination> FindDestination(absl::string_view topic) const {
    Destination destination = {.key_value = std::string(topic)};
    ASSIGN_OR_RETURN(const bool matches, router_.topics.regex().TryMatch(topic));
    if (!matches) return destination;
    ASSIGN_OR_RETURN(destination.topic, router_.topics.Rewrite(topic));
    if (router_.key_values) {
      ASSIGN_OR_RETURN(destination.key_value, router_.key_values->Rewrite(topic));
    }
    destination.keyless = {nullptr, ValueSchema(destination.topic), input_.headers};
    const absl::StatusOr<SchemaPtr> key = KeySchema(destination.topic);
    destination.keyed = WithSchema(destination.keyless, Side::kKey, key.value_or(nullptr));
    destination.key_fault = key.status();
    return destination;
  }

  absl::StatusOr<SchemaPtr> KeySchema(absl::string_view topic) const {
    ASSIGN_OR_RETURN(const Schema* original, RequireStruct(input_, Side::kKey));
    Schema key = RenamedSchema(*original, topic, ".Key");
    if (!router_.key_field.empty()) {
      RETURN_IF_ERROR(AddField(key.fields, {router_.key_field, RequiredSchema(Type::kString)}));
    }
    return Share(std::move(key));
  }

  SchemaPtr ValueSchema(absl::string_view topic) const {
    if (!IsChangeEvent(input_.value)) return input_.value;
    Schema event = RenamedSchema(*input_.value, topic, ".Envelope");
    for (Field& field : event.fields) {
      if (field.name != "before" && field.name != "after") continue;
      field.schema = Share(RenamedSchema(*field.schema, topic, ".Value"));
    }
    return Share(std::move(event));
  }

  const LogicalRouter& router_;
  const Shape& input_;
  absl::node_hash_map<std::string, Destination> destinations_;
};

absl::StatusOr<Transform> MakeLogicalRouter(const Options& options, absl::string_view key_field) {
  LogicalRouter router;
  ASSIGN_OR_RETURN(router.topics, ReadReplacement(options, {"topic.regex"}, {"topic.replacement"}));
  ASSIGN_OR_RETURN(const bool unique, options.Boolean("key.enforce.uniqueness", true));
  const std::string name = options.String("key.field.name", key_field);
  if (unique) router.key_field = name;
  if (!options.String("key.field.regex", "").empty()) {
    ASSIGN_OR_RETURN(router.key_values,
                     ReadReplacement(options, {"key.field.regex"}, {"key.field.replacement"}));
  }
  RETURN_IF_ERROR(options.Word("schema.name.adjustment.mode", "", {"none"}).status());
  options.Find("logical.table.cache.size");
  options.Find("logical.destination.cache.size");
  const auto bind = [router = std::move(router)](const Shape& input) -> BoundStep {
    return std::make_unique<LogicalRouterStep>(router, input);
  };
  return Transform{.bind = bind, .usage = {.kind = Usage::Kind::kForwards, .keeps_topic = false}};
}

}  // namespace

absl::StatusOr<Transform> MakeByLogicalTableRouter(const TransformConfig& config) {
  return MakeLogicalRouter(config.options, "__dbz__physicalTableIdentifier");
}

absl::StatusOr<Transform> MakeToLogicalTopicRouter(const TransformConfig& config) {
  return MakeLogicalRouter(config.options, "__dbz__sourceIdentifier");
}

}  // namespace walpost
