// Follows one field of a record through a chain of transforms, by the config alone. A dead letter
// holds the event as it was before the transforms, and must still leave out what they hide.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/transform/chain.h"

namespace walpost {

class FieldTrace {
 public:
  enum class Visibility {
    kShown,
    kHidden,         // MaskField or ReplaceField keeps its value from going out.
    kMembersHidden,  // They work on its members, so it must be a JSON object.
  };

  // For the records that start out on `topic`. The chain must outlive the trace.
  FieldTrace(const std::vector<Stage>& chain, absl::string_view topic);

  // `path` starts at the record's value. Where a predicate may go either way, hiding wins.
  // Flatten makes no other names of a field that `is_scalar`.
  Visibility Of(const FieldPath& path, bool is_scalar = false) const;

  // For the field of a table's column, which may be in the record's key too. It `is_scalar` if
  // that field is no struct, though an event router may yet expand it into one.
  Visibility OfColumn(const std::string& field, bool is_scalar = false) const;

  // Whether ValueToKey makes a key of the field at `path`.
  bool BecomesKey(const FieldPath& path) const;

  // `json`, the field at `path`, without its hidden members. Empty if it has none to tell apart,
  // as when it is not a JSON object.
  std::optional<std::string> Redact(const FieldPath& path, absl::string_view json) const;

 private:
  struct Applied {
    const Transform* transform;
    bool always;
  };

  // Calls `visit` for each transform with each path that the field may have on the way into it, and
  // the delimiters of the Flattens so far. An empty path stands for a value that is the field, or
  // lies within it.
  template <typename Visit>
  void Follow(const FieldPath& path, bool is_scalar, Visit visit) const;

  std::vector<Applied> applied_;
};

}  // namespace walpost
