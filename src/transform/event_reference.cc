#include "walpost/transform/event_reference.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

std::string BlockOfBareName(absl::string_view name) {
  if (name == "id" || name == "total_order" || name == "data_collection_order")
    return "transaction";
  if (name == "op" || name == "ts_ms" || name == "ts_us" || name == "ts_ns") return "";
  return "source";
}

SchemaPtr OptionalWithoutDefault(Schema schema) {
  schema.optional = true;
  schema.default_value = Value();
  return Share(std::move(schema));
}

}  // namespace

absl::StatusOr<std::vector<EventReference>> ReadEventReferences(const Options& options,
                                                                absl::string_view key) {
  const std::string prefix = options.String(absl::StrCat(key, ".prefix"), "__");
  std::vector<EventReference> references;
  for (const std::string& entry : options.List(key)) {
    std::vector<std::string> parts = absl::StrSplit(entry, ':');
    for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
    const std::vector<std::string> path = absl::StrSplit(parts[0], '.');
    if (parts.size() > 2 || path.size() > 2 || parts.back().empty() || path.back().empty()) {
      return options.Invalid(
          key,
          absl::StrCat("'", entry, "' must be a field such as op or source.lsn, or field:name"));
    }
    references.push_back({path.size() == 2 ? path[0] : BlockOfBareName(path[0]), path.back(),
                          prefix + (parts.size() == 2 ? parts[1] : absl::StrJoin(path, "_"))});
  }
  return references;
}

absl::StatusOr<BoundReferences> BoundReferences::Bind(const std::vector<EventReference>& references,
                                                      const Schema& event) {
  BoundReferences bound;
  for (const EventReference& reference : references) {
    Path path;
    if (!reference.block.empty()) {
      ASSIGN_OR_RETURN(path.guard, RequireField(event, reference.block));
      path.inner = event.fields[*path.guard].schema->Find(reference.field);
    }
    const std::optional<int> outer = path.inner ? path.guard : event.Find(reference.field);
    if (!outer) continue;
    path.outer = *outer;
    const Schema& schema = *event.fields[path.outer].schema;
    bound.fields_.push_back(
        {reference.new_name,
         OptionalWithoutDefault(path.inner ? *schema.fields[*path.inner].schema : schema)});
    bound.paths_.push_back(path);
  }
  return bound;
}

void BoundReferences::Fill(std::span<const Value> event, std::span<Value> out) const {
  Value* place = out.last(paths_.size()).data();
  for (const Path& path : paths_) {
    if (!path.guard || !event[*path.guard].is_null()) {
      *place = path.inner ? event[path.outer].items()[*path.inner] : event[path.outer];
    }
    ++place;
  }
}

}  // namespace walpost
