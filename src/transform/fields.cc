#include "walpost/transform/fields.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"
#include "walpost/text/name_adjustment.h"

namespace walpost {
namespace {

absl::string_view SideName(Side side) { return side == Side::kKey ? "key" : "value"; }

class NullPassingStep final : public Step {
 public:
  NullPassingStep(Side side, BoundStep step) : side_(side), step_(std::move(step)) {}

  absl::Status Apply(Record& record, Scratch& scratch) override {
    if (ValueOf(record, side_).is_null()) return absl::OkStatus();
    return step_.ok() ? (*step_)->Apply(record, scratch) : step_.status();
  }
  absl::StatusOr<const Shape*> InsertShape() const override {
    if (!step_.ok()) return step_.status();
    return (*step_)->InsertShape();
  }

 private:
  Side side_;
  BoundStep step_;
};

}  // namespace

Shape WithSchema(Shape shape, Side side, SchemaPtr schema) {
  (side == Side::kKey ? shape.key : shape.value) = std::move(schema);
  return shape;
}

absl::StatusOr<const Schema*> RequireStruct(const Shape& shape, Side side) {
  const SchemaPtr& schema = SchemaOf(shape, side);
  if (schema == nullptr) return NullSide(side);
  if (schema->type == Type::kStruct) return schema.get();
  return TableFault(
      "the record's ", SideName(side),
      " has no fields; check the order of the transforms, or give this one a predicate");
}

absl::Status NullSide(Side side) {
  return EventFault("the record's ", SideName(side), " is null; give this transform a predicate",
                    side == Side::kKey ? "" : ", such as RecordIsTombstone with negate=true");
}

absl::StatusOr<int> RequireField(const Schema& schema, absl::string_view name) {
  if (const std::optional<int> index = schema.Find(name)) return *index;
  if (schema.document.is_member) return TableFault("the JSON has no member '", name, "'");
  return TableFault("there is no field '", name, "', only: ",
                    absl::StrJoin(schema.fields, ", ", [](std::string* out, const Field& field) {
                      *out += field.name;
                    }));
}

bool IsChangeEvent(const SchemaPtr& schema) {
  return schema != nullptr && schema->type == Type::kStruct &&
         absl::EndsWith(schema->name, ".Envelope");
}

Schema StructLike(const Schema& like, std::vector<Field> fields) {
  return {.type = Type::kStruct,
          .name = like.name,
          .version = like.version,
          .doc = like.doc,
          .parameters = like.parameters,
          .fields = std::move(fields),
          .document = like.document};
}

absl::Status AddField(std::vector<Field>& fields, Field field) {
  for (const Field& other : fields) {
    if (other.name == field.name) {
      return TableFault("there is already a field '", field.name, "'; choose another name");
    }
  }
  fields.push_back(std::move(field));
  return absl::OkStatus();
}

absl::StatusOr<bool> ReadReplaceNulls(const TransformConfig& config, Side side) {
  return config.options.Boolean("replace.null.with.default",
                                side == Side::kKey || config.replace_nulls);
}

absl::StatusOr<std::vector<std::string>> ReadRequiredList(const Options& options,
                                                          absl::string_view key) {
  std::vector<std::string> list = options.List(key);
  if (list.empty()) return options.Invalid(key, "is required; add a comma-separated list");
  return list;
}

absl::StatusOr<HeaderPairs> ReadHeaderPairs(const Options& options) {
  HeaderPairs pairs;
  ASSIGN_OR_RETURN(pairs.fields, ReadRequiredList(options, "fields"));
  ASSIGN_OR_RETURN(pairs.headers, ReadRequiredList(options, "headers"));
  if (pairs.fields.size() != pairs.headers.size()) {
    return options.Invalid("headers", "must have one name for each of `fields`");
  }
  RETURN_IF_ERROR(options.Required("operation").status());
  ASSIGN_OR_RETURN(pairs.moves,
                   options.Choice("operation", false, {{"copy", false}, {"move", true}}));
  return pairs;
}

BoundStep UnlessNull(Side side, BoundStep step) {
  if (step.ok() && *step == nullptr) return step;
  return std::make_unique<NullPassingStep>(side, std::move(step));
}

FieldReader::FieldReader(const Schema& schema, int index, bool replace_nulls) : index_(index) {
  if (replace_nulls) instead_of_null_ = schema.fields[index].schema->default_value;
}

std::vector<FieldReader> ReadersOf(const Schema& schema, bool replace_nulls) {
  std::vector<FieldReader> readers;
  readers.reserve(schema.fields.size());
  for (size_t i = 0; i < schema.fields.size(); ++i) readers.emplace_back(schema, i, replace_nulls);
  return readers;
}

std::span<Value> Pick(std::span<const FieldReader> readers, std::span<const Value> items,
                      size_t extra, Arena& arena) {
  const std::span<Value> picked = arena.Allocate<Value>(readers.size() + extra);
  for (size_t i = 0; i < readers.size(); ++i) picked[i] = readers[i].Read(items);
  return picked;
}

void AppendHeaders(std::span<const FieldReader> readers, std::span<const Value> items,
                   Record& record, Arena& arena) {
  const std::span<Value> headers = Extend(record.headers, readers.size(), arena);
  Value* added = headers.data() + record.headers.size();
  for (const FieldReader& reader : readers) *added++ = reader.Read(items);
  record.headers = headers;
}

absl::Status CheckNamesAreAdjusted(const std::vector<std::string>& names, const Schema& schema) {
  for (const std::string& name : names) {
    if (name.empty() || schema.Find(name)) continue;
    for (const NameAdjustment mode : {NameAdjustment::kAvro, NameAdjustment::kAvroUnicode}) {
      const std::string adjusted = AdjustName(name, mode);
      if (!schema.Find(adjusted) || absl::c_linear_search(names, adjusted)) continue;
      return TableFault("the transform is to hide '", name, "', but the field is called '",
                        adjusted, "' here; list that name too");
    }
  }
  return absl::OkStatus();
}

}  // namespace walpost
