// HeaderToValue: copies or moves headers to fields of the value, which may be nested.
#include <algorithm>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

// One header of a shape, and the rest of the way to its field.
struct HeaderPlacement {
  size_t header = 0;
  SchemaPtr schema;
  std::span<const std::string> path;
};

// Adds headers to one struct, and to those within it.
class HeaderGraft {
 public:
  absl::Status Bind(const Schema& schema, const std::vector<HeaderPlacement>& placements,
                    bool replace_nulls) {
    readers_ = ReadersOf(schema, replace_nulls);
    original_ = StructLike(schema, schema.fields);
    original_.optional = schema.optional;
    // Debezium adds the plain fields first, and then the new structs.
    for (const HeaderPlacement& placement : placements) {
      if (placement.path.size() == 1) RETURN_IF_ERROR(AddLeaf(placement));
    }
    for (const HeaderPlacement& placement : placements) {
      if (placement.path.size() > 1)
        RETURN_IF_ERROR(AddBranch(placement.path.front(), placements, replace_nulls));
    }
    return absl::OkStatus();
  }

  // Debezium makes every struct that it adds to a required one, which a null cannot have.
  Schema Describe(bool allows_null) const {
    Schema schema = original_;
    schema.optional = is_new_ || (allows_null && original_.optional);
    for (const HeaderGraft& branch : branches_)
      schema.fields[branch.index_].schema = Share(branch.Describe(allows_null));
    return schema;
  }

  Value Apply(const Value& value, std::span<const Value> headers, bool& met_null,
              Arena& arena) const {
    if (value.is_null() && !is_new_) {
      met_null = true;
      return value;
    }
    const std::span<Value> items =
        Pick(readers_, is_new_ ? std::span<const Value>() : value.items(),
             original_.fields.size() - readers_.size(), arena);
    for (const auto& [index, header] : leaves_) items[index] = headers[header];
    for (const HeaderGraft& branch : branches_)
      items[branch.index_] = branch.Apply(items[branch.index_], headers, met_null, arena);
    return Value::Items(items);
  }

 private:
  size_t FindOrAdd(const std::string& name, const SchemaPtr& schema) {
    if (const std::optional<int> index = original_.Find(name)) return *index;
    original_.fields.push_back({name, schema});
    return original_.fields.size() - 1;
  }

  absl::Status AddLeaf(const HeaderPlacement& placement) {
    const size_t index = FindOrAdd(placement.path.front(), placement.schema);
    const SchemaPtr& schema = original_.fields[index].schema;
    if (schema != placement.schema &&
        (schema->type != placement.schema->type || schema->type > Type::kBytes)) {
      return TableFault("there is already a field '", placement.path.front(),
                        "' of another type; choose another name");
    }
    leaves_.emplace_back(index, placement.header);
    return absl::OkStatus();
  }

  absl::Status AddBranch(const std::string& name, const std::vector<HeaderPlacement>& placements,
                         bool replace_nulls) {
    const bool is_new = !original_.Find(name);
    const size_t index = FindOrAdd(name, OptionalSchema(Type::kStruct));
    if (absl::c_any_of(branches_, [&](const HeaderGraft& done) { return done.index_ == index; }))
      return absl::OkStatus();
    const Schema& schema = *original_.fields[index].schema;
    if (schema.type != Type::kStruct)
      return TableFault("the field '", name, "' is not a struct, so nothing can be put into it");
    std::vector<HeaderPlacement> within;
    for (const HeaderPlacement& placement : placements) {
      if (placement.path.size() > 1 && placement.path.front() == name)
        within.push_back({placement.header, placement.schema, placement.path.subspan(1)});
    }
    HeaderGraft& branch = branches_.emplace_back();
    branch.index_ = index;
    branch.is_new_ = is_new;
    return branch.Bind(schema, within, replace_nulls);
  }

  size_t index_ = 0;  // In its parent.
  bool is_new_ = false;
  Schema original_;  // With the added fields, but with its branches as they were.
  std::vector<FieldReader> readers_;
  std::vector<std::pair<size_t, size_t>> leaves_;  // A field, and its header.
  std::vector<HeaderGraft> branches_;
};

struct HeaderInserter {
  BoundStep operator()(const Shape& input) const { return UnlessNull(Side::kValue, Bind(input)); }

  BoundStep Bind(const Shape& input) const {
    if (input.value == nullptr) return nullptr;
    Shape output = {input.key, nullptr, {}};
    std::vector<HeaderPlacement> placements;
    std::vector<size_t> kept;
    for (size_t i = 0; i < input.headers.size(); ++i) {
      const Field& header = input.headers[i];
      const auto named = absl::c_find(headers, header.name);
      const bool is_taken = named != headers.end() && header.schema != nullptr;
      if (is_taken) placements.push_back({i, header.schema, paths[named - headers.begin()]});
      if (is_taken && moves) continue;
      kept.push_back(i);
      output.headers.push_back(header);
    }
    if (placements.empty()) return nullptr;
    ASSIGN_OR_RETURN(const Schema* schema, RequireStruct(input, Side::kValue));
    HeaderGraft graft;
    RETURN_IF_ERROR(graft.Bind(*schema, placements, replace_nulls));
    output.value = Share(graft.Describe(/*allows_null=*/false));
    Shape lenient = WithSchema(output, Side::kValue, Share(graft.Describe(/*allows_null=*/true)));
    const auto insert = [graft, kept, lenient](Record& record, Arena& arena) {
      bool met_null = false;
      record.value = graft.Apply(record.value, record.headers, met_null, arena);
      if (met_null) record.shape = &lenient;
      const std::span<Value> rest = arena.Allocate<Value>(kept.size());
      for (size_t i = 0; i < kept.size(); ++i) rest[i] = record.headers[kept[i]];
      record.headers = rest;
      return absl::OkStatus();
    };
    return MakeStep(std::move(output), insert);
  }

  std::vector<std::string> headers;
  std::vector<FieldPath> paths;
  bool moves = false;
  bool replace_nulls = false;
};

}  // namespace

absl::StatusOr<Transform> MakeHeaderToValue(const TransformConfig& config) {
  ASSIGN_OR_RETURN(HeaderPairs pairs, ReadHeaderPairs(config.options));
  HeaderInserter inserter = {pairs.headers, {}, pairs.moves, config.replace_nulls};
  Transform transform = {.opens = Side::kValue};
  for (size_t i = 0; i < pairs.fields.size(); ++i) {
    inserter.paths.push_back(absl::StrSplit(pairs.fields[i], '.'));
    transform.copies.push_back({HeaderPath(pairs.headers[i]), inserter.paths.back()});
  }
  transform.bind = std::move(inserter);
  return transform;
}

}  // namespace walpost
