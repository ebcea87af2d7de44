#pragma once

#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"
#include "walpost/model/change.h"
#include "walpost/model/schema.h"

namespace walpost {

// The `source` field of change events and logical messages.
class SourceBlock {
 public:
  SourceBlock(std::string topic_prefix, std::string database);

  const SchemaPtr& schema() const { return schema_; }

  // Borrows from this object and from its arguments.
  Value Make(absl::string_view schema, absl::string_view table, const Provenance& provenance,
             Arena& arena) const;

 private:
  std::string topic_prefix_;
  std::string database_;
  SchemaPtr schema_;
};

}  // namespace walpost
