// ReplaceField: leaves out and renames fields.
#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

struct FieldReplacer {
  bool Drops(const std::string& name) const {
    return absl::c_linear_search(exclude, name) ||
           (!include.empty() && !absl::c_linear_search(include, name));
  }

  BoundStep operator()(const Shape& input) const { return UnlessNull(side, Bind(input)); }

  BoundStep Bind(const Shape& input) const {
    if (SchemaOf(input, side) == nullptr) return nullptr;
    ASSIGN_OR_RETURN(const Schema* schema, RequireStruct(input, side));
    RETURN_IF_ERROR(CheckNamesAreAdjusted(exclude, *schema));
    std::vector<Field> fields;
    std::vector<FieldReader> readers;
    for (size_t i = 0; i < schema->fields.size(); ++i) {
      Field field = schema->fields[i];
      if (Drops(field.name)) continue;
      if (renames.contains(field.name)) field.name = renames.at(field.name);
      if (new_names.contains(field.name)) {
        RETURN_IF_ERROR(AddField(fields, std::move(field)));
      } else {
        fields.push_back(std::move(field));
      }
      readers.emplace_back(*schema, i, replace_nulls);
    }
    return MakeStructStep(input, side, StructLike(*schema, std::move(fields)),
                          [readers](std::span<const Value> items, const Record&, Arena& arena) {
                            return Pick(readers, items, 0, arena);
                          });
  }

  Side side;
  bool replace_nulls = false;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  Properties renames;
  absl::flat_hash_set<std::string> new_names;
};

std::vector<std::string> ListOrOlder(const Options& options, absl::string_view key,
                                     absl::string_view older_key) {
  return options.List(options.Find(key) ? key : older_key);
}

}  // namespace

absl::StatusOr<Transform> MakeReplaceField(const TransformConfig& config) {
  const Options& options = config.options;
  FieldReplacer replacer = {.side = config.side,
                            .include = ListOrOlder(options, "include", "whitelist"),
                            .exclude = ListOrOlder(options, "exclude", "blacklist")};
  ASSIGN_OR_RETURN(replacer.replace_nulls, ReadReplaceNulls(config, config.side));
  for (const std::string& rename : options.List("renames")) {
    std::vector<std::string> names = absl::StrSplit(rename, ':', absl::SkipWhitespace());
    if (names.size() != 2) {
      return options.Invalid("renames", absl::StrCat("'", rename, "' must be old:new"));
    }
    for (std::string& name : names) absl::StripAsciiWhitespace(&name);
    replacer.renames[names[0]] = names[1];
    replacer.new_names.insert(names[1]);
  }
  Transform transform = {.bind = replacer, .opens = config.side};
  if (!replacer.include.empty() || !replacer.exclude.empty())
    transform.hides = [replacer](const std::string& field) { return replacer.Drops(field); };
  transform.listed_fields = replacer.include;
  absl::c_copy(replacer.exclude, std::back_inserter(transform.listed_fields));
  for (const auto& [from, to] : replacer.renames) {
    if (config.side == Side::kValue) transform.moves.push_back({{from}, {to}});
  }
  return transform;
}

}  // namespace walpost
