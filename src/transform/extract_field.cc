// ExtractField: replaces the key or the value with one of its fields.
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

// Splits a path of syntax V2 at its dots. A name with dots in it is written in backticks, and a
// backtick next to a dot inside those as \`.
std::optional<std::vector<std::string>> SplitFieldPath(absl::string_view path) {
  std::vector<std::string> names;
  while (!path.empty()) {
    size_t end = std::min(path.find('.'), path.size());
    if (path[0] == '`') {
      const auto closes = [path](size_t at) {
        return path[at] == '`' && path[at - 1] != '\\' &&
               (at + 1 == path.size() || path[at + 1] == '.');
      };
      for (end = 1; end < path.size() && !closes(end);) ++end;
      if (end == path.size()) return std::nullopt;
      names.push_back(absl::StrReplaceAll(path.substr(1, end++ - 1), {{"\\`", "`"}}));
    } else {
      names.emplace_back(path.substr(0, end));
    }
    path.remove_prefix(std::min(end + 1, path.size()));
  }
  return names;
}

BoundStep BindExtractField(const Shape& input, Side side, const std::vector<std::string>& path,
                           bool replace_nulls) {
  if (SchemaOf(input, side) == nullptr) return nullptr;
  RETURN_IF_ERROR(RequireStruct(input, side).status());
  SchemaPtr schema = SchemaOf(input, side);
  std::vector<FieldReader> readers;
  for (const std::string& name : path) {
    ASSIGN_OR_RETURN(const int index, RequireField(*schema, name));
    readers.emplace_back(*schema, index, replace_nulls);
    schema = schema->fields[index].schema;
  }
  return MakeStep(WithSchema(input, side, schema), [=](Record& record, Arena&) {
    Value& value = ValueOf(record, side);
    for (const FieldReader& reader : readers) {
      if (!value.is_null()) value = reader.Read(value.items());
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<Transform> MakeExtractField(const TransformConfig& config) {
  const Options& options = config.options;
  const Side side = config.side;
  ASSIGN_OR_RETURN(const std::string field, options.Required("field"));
  ASSIGN_OR_RETURN(const std::string syntax,
                   options.Word("field.syntax.version", "v1", {"v1", "v2"}));
  ASSIGN_OR_RETURN(const bool replace_nulls, ReadReplaceNulls(config, side));
  const auto path = syntax == "v2" ? SplitFieldPath(field) : std::vector{field};
  if (!path) return options.Invalid("field", "a backtick is not closed");
  Transform transform = {.bind =
                             [=, path = *path](const Shape& input) {
                               return BindExtractField(input, side, path, replace_nulls);
                             },
                         .opens = side};
  if (side == Side::kValue) {
    transform.moves = {{*path, {}}};
    transform.keeps_only_moved = true;
  }
  return transform;
}

}  // namespace walpost
