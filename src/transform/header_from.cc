// HeaderFrom: copies or moves fields to headers.
#include "absl/algorithm/container.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

struct HeaderMover {
  BoundStep operator()(const Shape& input) const {
    ASSIGN_OR_RETURN(const Schema* schema, RequireStruct(input, side));
    Shape output = input;
    std::vector<FieldReader> taken;
    for (size_t i = 0; i < fields.size(); ++i) {
      ASSIGN_OR_RETURN(const int index, RequireField(*schema, fields[i]));
      output.headers.push_back({headers[i], schema->fields[index].schema});
      taken.emplace_back(*schema, index, replace_nulls);
    }
    std::vector<FieldReader> kept;
    if (moves) {
      Schema rest = StructLike(*schema, {});
      for (size_t i = 0; i < schema->fields.size(); ++i) {
        if (absl::c_linear_search(fields, schema->fields[i].name)) continue;
        rest.fields.push_back(schema->fields[i]);
        kept.emplace_back(*schema, i, replace_nulls);
      }
      output = WithSchema(std::move(output), side, Share(std::move(rest)));
    }
    return MakeStep(std::move(output), [this, taken, kept](Record& record, Arena& arena) {
      Value& value = ValueOf(record, side);
      if (value.is_null()) return NullSide(side);
      AppendHeaders(taken, value.items(), record, arena);
      if (moves) value = Value::Items(Pick(kept, value.items(), 0, arena));
      return absl::OkStatus();
    });
  }

  Side side;
  std::vector<std::string> fields;
  std::vector<std::string> headers;
  bool moves = false;
  bool replace_nulls = false;
};

}  // namespace

absl::StatusOr<Transform> MakeHeaderFrom(const TransformConfig& config) {
  ASSIGN_OR_RETURN(const HeaderPairs pairs, ReadHeaderPairs(config.options));
  HeaderMover mover = {config.side, pairs.fields, pairs.headers, pairs.moves};
  ASSIGN_OR_RETURN(mover.replace_nulls, ReadReplaceNulls(config, config.side));
  Transform transform = {.bind = std::move(mover), .opens = config.side};
  for (size_t i = 0; config.side == Side::kValue && i < pairs.fields.size(); ++i)
    transform.copies.push_back({{pairs.fields[i]}, HeaderPath(pairs.headers[i])});
  return transform;
}

}  // namespace walpost
