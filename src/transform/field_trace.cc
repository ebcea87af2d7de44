#include "walpost/transform/field_trace.h"

#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

bool Encloses(const FieldPath& outer, const FieldPath& inner) {
  return outer.size() <= inner.size() && std::equal(outer.begin(), outer.end(), inner.begin());
}

using Delimiters = std::vector<std::string>;

bool IsInHeader(const FieldPath& path) { return !path.empty() && path[0] == HeaderPath("")[0]; }

// Whether Flatten, with one of these delimiters, may have made `name` of a member of that field.
bool IsFlattenedFrom(const FieldPath& path, const std::string& name, const Delimiters& delimiters) {
  return path.size() == 1 && absl::c_any_of(delimiters, [&](const std::string& delimiter) {
           return name != path[0] && name.starts_with(path[0] + delimiter);
         });
}

// Adds the place that `move` gives the field at `path`, and says whether it takes all of the field.
bool AddMove(const FieldMove& move, const FieldPath& path, const Delimiters& delimiters,
             std::set<FieldPath>& paths) {
  if (Encloses(move.from, path)) {
    FieldPath moved = move.to;
    moved.insert(moved.end(), path.begin() + std::ssize(move.from), path.end());
    paths.insert(std::move(moved));
    return true;
  }
  if (Encloses(path, move.from) || IsFlattenedFrom(path, move.from[0], delimiters))
    paths.insert(FieldPath());
  return false;
}

// Adds the places where the field at `path` is after `transform`.
void AddMoved(const Transform& transform, const FieldPath& path, const Delimiters& delimiters,
              std::set<FieldPath>& paths) {
  for (const FieldMove& copy : transform.copies) {
    if (IsInHeader(copy.from) == IsInHeader(path)) AddMove(copy, path, delimiters, paths);
  }
  if (IsInHeader(path) || (path.empty() && transform.joins_names_with)) {
    paths.insert(path);
  } else if (const std::optional<std::string>& delimiter = transform.joins_names_with) {
    paths.insert(FieldPath{absl::StrJoin(path, *delimiter)});
  } else {
    bool stays = !transform.keeps_only_moved;
    for (const FieldMove& move : transform.moves) stays &= !AddMove(move, path, delimiters, paths);
    if (stays) paths.insert(path);
  }
}

bool AppendRedacted(const FieldTrace& trace, FieldPath& path, const JsonNode& object,
                    TextWriter& out) {
  if (object.type != Type::kStruct) {
    out.Append("null");
    return object.is_null();
  }
  out.Append('{');
  const size_t empty_size = out.size();
  for (const JsonNode* member = object.first_child; member != nullptr; member = member->next) {
    path.emplace_back(UnescapeJson(member->key, out.arena()));
    const FieldTrace::Visibility visibility = trace.Of(path);
    if (visibility != FieldTrace::Visibility::kHidden) {
      if (out.size() > empty_size) out.Append(',');
      AppendJsonString(path.back(), out);
      out.Append(':');
      if (visibility == FieldTrace::Visibility::kShown) {
        out.Append(member->text);
      } else if (!AppendRedacted(trace, path, *member, out)) {
        return false;
      }
    }
    path.pop_back();
  }
  out.Append('}');
  return true;
}

}  // namespace

FieldTrace::FieldTrace(const std::vector<Stage>& chain, absl::string_view topic) {
  std::optional<absl::string_view> known_topic = topic;
  for (const Stage& stage : chain) {
    const std::optional<bool> applies = stage.predicate.ForTopic(known_topic);
    if (applies == false) continue;
    applied_.push_back({&stage.transform, applies.has_value()});
    if (!stage.transform.usage.keeps_topic) known_topic.reset();
  }
}

template <typename Visit>
void FieldTrace::Follow(const FieldPath& path, bool is_scalar, Visit visit) const {
  std::set<FieldPath> paths = {path};
  Delimiters delimiters;
  for (const auto& [transform, always] : applied_) {
    std::set<FieldPath> next;
    for (const FieldPath& place : paths) {
      if (!IsInHeader(place)) visit(*transform, place, delimiters);
      AddMoved(*transform, place, delimiters, next);
      if (!always) next.insert(place);
    }
    paths = std::move(next);
    if (const std::optional<std::string>& delimiter = transform->joins_names_with;
        delimiter && !is_scalar)
      delimiters.push_back(*delimiter);
  }
}

FieldTrace::Visibility FieldTrace::Of(const FieldPath& path, bool is_scalar) const {
  bool hidden = false;
  bool opened = false;
  Follow(path, is_scalar,
         [&](const Transform& transform, const FieldPath& place, const Delimiters& delimiters) {
           if (!transform.hides || transform.opens != Side::kValue) return;
           const std::vector<std::string>& listed = transform.listed_fields;
           const bool by_members =
               place.empty() || absl::c_any_of(listed, [&](const std::string& name) {
                 return IsFlattenedFrom(place, name, delimiters);
               });
           opened |= by_members;
           // A list of fields to keep that names some members of a flattened field does not hide it
           // all.
           hidden |= !place.empty() && transform.hides(place.front()) &&
                     (!by_members || absl::c_linear_search(listed, place.front()));
         });
  return hidden ? Visibility::kHidden : opened ? Visibility::kMembersHidden : Visibility::kShown;
}

FieldTrace::Visibility FieldTrace::OfColumn(const std::string& field, bool is_scalar) const {
  for (const auto& [transform, always] : applied_) {
    if (transform->usage.router) break;  // The key after it is not the table's.
    if (transform->hides && transform->opens == Side::kKey && transform->hides(field))
      return Visibility::kHidden;
  }
  for (const auto& [transform, always] : applied_) {
    const std::optional<RouterColumns>& router = transform->usage.router;
    // Earlier transforms may have given any column the payload's name.
    is_scalar &= !router || (transform == applied_.front().transform && router->payload != field);
  }
  return Of({"after", field}, is_scalar);
}

bool FieldTrace::BecomesKey(const FieldPath& path) const {
  bool becomes = false;
  Follow(path, /*is_scalar=*/false,
         [&](const Transform& transform, const FieldPath& place, const Delimiters&) {
           becomes |= !place.empty() && absl::c_linear_search(transform.key_fields, place.front());
         });
  return becomes;
}

std::optional<std::string> FieldTrace::Redact(const FieldPath& path, absl::string_view json) const {
  if (!IsValidJson(json)) return std::nullopt;
  Arena arena;
  const absl::StatusOr<const JsonNode*> root = IndexJson(json, arena);
  FieldPath place = path;
  TextWriter out(arena);
  if (!root.ok() || !AppendRedacted(*this, place, **root, out)) return std::nullopt;
  return std::string(out.text());
}

}  // namespace walpost
