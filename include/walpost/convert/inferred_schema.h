#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"
#include "walpost/model/schema.h"
#include "walpost/text/json_tree.h"

namespace walpost {

struct InferredSchema {
  // Null where Connect's types cannot describe the document, as with [1, "a"] or an empty key.
  SchemaPtr schema;
  // Whether a place holds numbers of several types. Its schema is then that of the widest.
  bool widened = false;
};

// The schema that Debezium gives a document whose root is called `name`. Nulls count as bytes and
// empty arrays as arrays of strings, and the objects of an array have the union of their members.
InferredSchema InferSchema(const JsonNode& document, absl::string_view name, Arena& arena);

// `schema` with each document's place taken by what is inferred from it. Null if that fails.
SchemaPtr ResolveDocuments(const SchemaPtr& schema, const Value& value, Arena& arena);

// Appends all that ResolveDocuments' result depends on.
void AppendDocumentOutlines(const Schema& schema, const Value& value, TextWriter& out);

// Rewrites `value`, which is of `schema`, as a value of what ResolveDocuments makes of the two.
absl::Status ExpandDocuments(const Schema& schema, const Schema& resolved, Value& value,
                             Arena& arena);

}  // namespace walpost
