#pragma once

#include <string>
#include <vector>

#include "walpost/text/json_tree.h"
#include "walpost/transform/transform.h"

namespace walpost {

// A column, and the option that names it.
struct RouterColumn {
  std::string name;  // Empty if the option is unset.
  std::string option;
};

struct Placement {
  enum class Place { kHeader, kEnvelope, kPartition };

  RouterColumn column;
  Place place = Place::kHeader;
  std::string alias;
};

// The outbox event router's options, apart from its topic's pattern and replacement.
struct EventRouterOptions {
  enum class OnUpdate { kWarn, kError, kFatal };

  static absl::StatusOr<EventRouterOptions> Read(const TransformConfig& config);

  // The names of all the columns that it reads.
  std::vector<std::string> Columns() const;

  RouterColumn id;
  RouterColumn key;
  RouterColumn payload;
  RouterColumn route;
  RouterColumn timestamp;
  RouterColumn schema_version;
  RouterColumn type;  // Debezium accepts this option and never uses it.
  TraceOptions tracing;
  std::vector<Placement> placements;
  bool ignore_missing_placements = false;
  bool expand = false;
  bool copies_debezium = false;
  bool hides_members = false;  // Another transform may, which it cannot in a payload left as text.
  JsonLosses losses;
  DocumentTraits document;
  bool tombstone_on_empty = false;
  bool replace_nulls = false;
  OnUpdate on_update = OnUpdate::kWarn;
  std::vector<std::string> notes;
};

}  // namespace walpost
