// ExtractNewRecordState: replaces a change event with the row that it leaves behind.
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/event_reference.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

enum class OnDelete {
  kDrop,
  kNullValue,  // Keeps the row's schema, so JsonConverter writes the word null.
  kTombstone,
  kRewrite,  // The old row, with __deleted.
};

struct DeleteHandling {
  OnDelete on_delete = OnDelete::kNullValue;
  bool keeps_tombstones = false;
};

struct Unwrapper {
  DeleteHandling deletes;
  std::vector<EventReference> fields;
  std::vector<EventReference> headers;
  std::string route_field;
  bool replace_nulls = false;
};

class UnwrapStep final : public Step {
 public:
  explicit UnwrapStep(const Unwrapper& unwrapper) : on_delete_(unwrapper.deletes.on_delete) {}

  absl::Status Bind(const Unwrapper& unwrapper, const Shape& input) {
    const Schema& event = *input.value;
    before_ = event.Find("before");
    ASSIGN_OR_RETURN(after_, RequireField(event, "after"));
    ASSIGN_OR_RETURN(fields_, BoundReferences::Bind(unwrapper.fields, event));
    ASSIGN_OR_RETURN(headers_, BoundReferences::Bind(unwrapper.headers, event));
    const SchemaPtr& row = event.fields[after_].schema;
    if (before_ && event.fields[*before_].schema->name != row->name) {
      return TableFault("`before` and `after` are not rows of one table; unwrap before renaming");
    }
    if (!unwrapper.route_field.empty()) {
      ASSIGN_OR_RETURN(route_, RequireField(*row, unwrapper.route_field));
      if (row->fields[*route_].schema->type != Type::kString) {
        return TableFault("`route.by.field` needs a column of text, and '", unwrapper.route_field,
                          "' is not one");
      }
    }
    const bool rewrites = on_delete_ == OnDelete::kRewrite;
    columns_ = ReadersOf(*row, rewrites && unwrapper.replace_nulls);
    Schema flat = StructLike(*row, row->fields);
    if (rewrites)
      RETURN_IF_ERROR(AddField(flat.fields, {"__deleted", OptionalSchema(Type::kString)}));
    for (const Field& field : fields_.fields()) RETURN_IF_ERROR(AddField(flat.fields, field));
    added_fields_ = flat.fields.size() - row->fields.size();

    deleted_ = WithSchema(input, Side::kValue, on_delete_ == OnDelete::kTombstone ? nullptr : row);
    absl::c_copy(headers_.fields(), std::back_inserter(deleted_.headers));
    flat_ = WithSchema(deleted_, Side::kValue, Share(std::move(flat)));
    return absl::OkStatus();
  }

  absl::Status Apply(Record& record, Scratch& scratch) override {
    record.shape = nullptr;
    if (record.value.is_null()) return absl::OkStatus();
    const std::span<const Value> event = record.value.items();
    const bool is_delete = event[after_].is_null();
    const Value row = is_delete && before_ ? event[*before_] : event[after_];
    if (row.is_null() || (is_delete && on_delete_ == OnDelete::kDrop)) return absl::OkStatus();

    if (!headers_.fields().empty()) {
      const std::span<Value> headers =
          Extend(record.headers, headers_.fields().size(), scratch.arena);
      headers_.Fill(event, headers);
      record.headers = headers;
      if (is_delete) {
        scratch.delete_header_fields = headers_.fields();
        scratch.delete_headers = headers.last(headers_.fields().size());
      }
    }
    if (route_ && !absl::StripAsciiWhitespace(row.items()[*route_].text()).empty()) {
      record.topic = row.items()[*route_].text();
    }
    if (is_delete && on_delete_ != OnDelete::kRewrite) {
      record.shape = &deleted_;
      record.value = Value();
      return absl::OkStatus();
    }
    const std::span<Value> flat = Pick(columns_, row.items(), added_fields_, scratch.arena);
    if (on_delete_ == OnDelete::kRewrite)
      flat[columns_.size()] = Value::Text(is_delete ? "true" : "false");
    fields_.Fill(event, flat);
    record.shape = &flat_;
    record.value = Value::Items(flat);
    return absl::OkStatus();
  }

  absl::StatusOr<const Shape*> InsertShape() const override { return &flat_; }

 private:
  OnDelete on_delete_;
  std::optional<int> before_;
  int after_ = 0;
  std::optional<int> route_;
  std::vector<FieldReader> columns_;
  size_t added_fields_ = 0;
  BoundReferences fields_;
  BoundReferences headers_;
  Shape flat_;
  Shape deleted_;
};

// A tombstone gets the headers that were added to its delete, and then the operation once more.
class UnwrapTombstoneStep final : public Step {
 public:
  UnwrapTombstoneStep(const Unwrapper& unwrapper, const Shape& input) : input_(input) {
    for (const EventReference& header : unwrapper.headers) {
      if (header.field == "op") own_.push_back({header.new_name, RequiredSchema(Type::kString)});
    }
  }

  absl::Status Apply(Record& record, Scratch& scratch) override {
    const auto [shape, is_new] = shapes_.try_emplace(scratch.delete_header_fields.data(), input_);
    if (is_new) {
      absl::c_copy(scratch.delete_header_fields, std::back_inserter(shape->second.headers));
      absl::c_copy(own_, std::back_inserter(shape->second.headers));
    }
    const std::span<Value> headers =
        Extend(record.headers, scratch.delete_headers.size() + own_.size(), scratch.arena);
    absl::c_copy(scratch.delete_headers, headers.subspan(record.headers.size()).begin());
    for (Value& header : headers.last(own_.size())) header = Value::Text("d");
    record.shape = &shape->second;
    record.headers = headers;
    return absl::OkStatus();
  }

 private:
  const Shape& input_;
  std::vector<Field> own_;
  std::map<const Field*, Shape> shapes_;  // By the delete's added headers.
};

BoundStep BindUnwrapTombstone(const Unwrapper& unwrapper, const Shape& input) {
  if (!unwrapper.deletes.keeps_tombstones) return MakeDropStep();
  return std::make_unique<UnwrapTombstoneStep>(unwrapper, input);
}

BoundStep BindUnwrap(const Unwrapper& unwrapper, const Shape& input) {
  if (input.value == nullptr) return BindUnwrapTombstone(unwrapper, input);
  if (!IsChangeEvent(input.value)) {
    // A null value counts as a tombstone even where it has a schema.
    ASSIGN_OR_RETURN(std::shared_ptr<Step> tombstones, BindUnwrapTombstone(unwrapper, input));
    return MakeStep(input, [tombstones](Record& record, Arena& arena) {
      Scratch scratch = {arena};
      return record.value.is_null() ? tombstones->Apply(record, scratch) : absl::OkStatus();
    });
  }
  auto step = std::make_unique<UnwrapStep>(unwrapper);
  RETURN_IF_ERROR(step->Bind(unwrapper, input));
  return step;
}

absl::StatusOr<DeleteHandling> ReadDeleteHandling(const Options& options,
                                                  std::vector<std::string>& notes) {
  constexpr char kModeKey[] = "delete.tombstone.handling.mode";
  const bool has_older = options.Find("delete.handling.mode") || options.Find("drop.tombstones");
  if (has_older && CopiesDebezium(options)) options.Find("drop.tombstones");
  if (options.Find(kModeKey) || !has_older || CopiesDebezium(options)) {
    return options.Choice<DeleteHandling>(kModeKey, {},
                                          {{"tombstone", {}},
                                           {"drop", {OnDelete::kDrop}},
                                           {"rewrite", {OnDelete::kRewrite}},
                                           {"rewrite-with-tombstone", {OnDelete::kRewrite, true}},
                                           {"delete-to-tombstone", {OnDelete::kTombstone}}});
  }
  notes.push_back(absl::StrCat(
      "Older delete options work as they did up to Debezium 3.1; later versions ignore "
      "`delete.handling.mode` and `drop.tombstones`, and read only `",
      options.FullKey(kModeKey), "`"));
  ASSIGN_OR_RETURN(const OnDelete on_delete, options.Choice("delete.handling.mode", OnDelete::kDrop,
                                                            {{"drop", OnDelete::kDrop},
                                                             {"rewrite", OnDelete::kRewrite},
                                                             {"none", OnDelete::kNullValue}}));
  ASSIGN_OR_RETURN(const bool drops_tombstones, options.Boolean("drop.tombstones", true));
  return DeleteHandling{on_delete, !drops_tombstones};
}

}  // namespace

absl::StatusOr<Transform> MakeExtractNewRecordState(const TransformConfig& config) {
  const Options& options = config.options;
  if (!options.String("drop.fields.header.name", "").empty()) {
    return options.Invalid("drop.fields.header.name",
                           "is not supported; drop fields by name with ReplaceField");
  }
  options.Find("drop.fields.from.key");
  options.Find("drop.fields.keep.schema.compatible");
  Transform transform = {.usage = {.kind = Usage::Kind::kReplaces, .fields = {"before", "after"}}};
  Unwrapper unwrapper = {.route_field = options.String("route.by.field", "")};
  ASSIGN_OR_RETURN(unwrapper.deletes, ReadDeleteHandling(options, transform.notes));
  ASSIGN_OR_RETURN(unwrapper.fields, ReadEventReferences(options, "add.fields"));
  ASSIGN_OR_RETURN(unwrapper.headers, ReadEventReferences(options, "add.headers"));
  ASSIGN_OR_RETURN(unwrapper.replace_nulls, ReadReplaceNulls(config, Side::kValue));
  for (const auto* references : {&unwrapper.fields, &unwrapper.headers}) {
    for (const EventReference& reference : *references) {
      transform.usage.fields.insert(transform.usage.fields.end(),
                                    {reference.block, reference.field});
    }
  }
  transform.usage.routes_by_data = !unwrapper.route_field.empty();
  transform.usage.keeps_topic = unwrapper.route_field.empty();
  transform.moves = {{{"before"}, {}}, {{"after"}, {}}};
  transform.keeps_only_moved = true;
  transform.bind = [unwrapper](const Shape& input) { return BindUnwrap(unwrapper, input); };
  return transform;
}

}  // namespace walpost
