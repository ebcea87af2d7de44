// The entries of ExtractNewRecordState's add.fields and add.headers, such as "op", "source.ts_ms"
// or "table:origin".
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "walpost/transform/transform.h"

namespace walpost {

struct EventReference {
  std::string block;  // The struct of the change event that holds it. Empty for the event itself.
  std::string field;
  std::string new_name;
};

// Reads the list `key`, and its prefix from `key`.prefix.
absl::StatusOr<std::vector<EventReference>> ReadEventReferences(const Options& options,
                                                                absl::string_view key);

// The references that the change events of one schema can answer. The others are left out.
class BoundReferences {
 public:
  static absl::StatusOr<BoundReferences> Bind(const std::vector<EventReference>& references,
                                              const Schema& event);

  const std::vector<Field>& fields() const { return fields_; }

  // Fills the last fields().size() places of `out`.
  void Fill(std::span<const Value> event, std::span<Value> out) const;

 private:
  struct Path {
    int outer = 0;
    std::optional<int> inner;
    std::optional<int> guard;  // A block that makes the value null by being null.
  };
  std::vector<Field> fields_;
  std::vector<Path> paths_;
};

}  // namespace walpost
