// InsertField: adds a constant, or the record's topic, partition or timestamp, as a field.
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

struct Insertion {
  enum class Source { kTopic, kPartition, kTimestamp, kConstant };

  Value Read(const Record& record) const {
    if (source == Source::kTopic) return Value::Text(record.topic);
    if (source == Source::kConstant) return Value::Text(constant);
    const std::optional<int64_t> number = source == Source::kTimestamp
                                              ? record.timestamp_ms
                                              : std::optional<int64_t>(record.partition);
    return number ? Value::Integer(*number) : Value();
  }

  Source source;
  Field field;
  std::string constant;
};

// A name that ends in "!" makes the field required.
void ReadInsertion(const Options& options, absl::string_view key, Insertion::Source source,
                   Schema schema, std::vector<Insertion>& insertions) {
  const std::string text = options.String(key, "");
  if (text.empty()) return;
  absl::string_view name = text;
  schema.optional = absl::ConsumeSuffix(&name, "?") || !absl::ConsumeSuffix(&name, "!");
  insertions.push_back({source, {std::string(name), Share(std::move(schema))}});
}

BoundStep BindInsertField(const Shape& input, Side side, const std::vector<Insertion>& insertions,
                          bool replace_nulls) {
  if (SchemaOf(input, side) == nullptr) return nullptr;
  ASSIGN_OR_RETURN(const Schema* schema, RequireStruct(input, side));
  Schema output = StructLike(*schema, schema->fields);
  for (const Insertion& insertion : insertions) {
    RETURN_IF_ERROR(AddField(output.fields, insertion.field));
  }
  return MakeStructStep(input, side, std::move(output),
                        [&insertions, readers = ReadersOf(*schema, replace_nulls)](
                            std::span<const Value> items, const Record& record, Arena& arena) {
                          const auto extended = Pick(readers, items, insertions.size(), arena);
                          Value* added = extended.data() + items.size();
                          for (const Insertion& insertion : insertions) {
                            *added++ = insertion.Read(record);
                          }
                          return extended;
                        });
}

}  // namespace

absl::StatusOr<Transform> MakeInsertField(const TransformConfig& config) {
  using Source = Insertion::Source;
  const Options& options = config.options;
  if (!options.String("offset.field", "").empty()) {
    return options.Invalid("offset.field", "only a sink's records have an offset; remove the key");
  }
  std::vector<Insertion> insertions;
  ReadInsertion(options, "topic.field", Source::kTopic, {.type = Type::kString}, insertions);
  ReadInsertion(options, "partition.field", Source::kPartition, {.type = Type::kInt32}, insertions);
  ReadInsertion(options, "timestamp.field", Source::kTimestamp,
                {.type = Type::kInt64, .name = kTimestampName, .version = 1}, insertions);
  ReadInsertion(options, "static.field", Source::kConstant, {.type = Type::kString}, insertions);
  if (insertions.empty()) {
    return options.Invalid("static.field",
                           "set this, topic.field, partition.field or timestamp.field");
  }
  if (insertions.back().source == Source::kConstant) {
    const std::optional<std::string> constant = options.Find("static.value");
    if (!constant) return options.Required("static.value").status();
    insertions.back().constant = *constant;
  }
  const Side side = config.side;
  ASSIGN_OR_RETURN(const bool replace_nulls, ReadReplaceNulls(config, side));
  return Transform{.bind =
                       [=](const Shape& input) {
                         return UnlessNull(side,
                                           BindInsertField(input, side, insertions, replace_nulls));
                       },
                   .opens = side};
}

}  // namespace walpost
