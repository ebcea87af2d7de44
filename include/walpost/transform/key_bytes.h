// A key's bytes decide its partition. So where a key is taken from expanded JSON, it loses what it
// would lose in Debezium: the digits beyond a double, null members and empty arrays.
#pragma once

#include "absl/status/status.h"
#include "walpost/base/arena.h"
#include "walpost/model/schema.h"

namespace walpost {

// `schema` without the members that Debezium would drop.
SchemaPtr KeySchemaAfterLosses(const SchemaPtr& schema);

// Rewrites `key`, a value of `schema`, as a value of KeySchemaAfterLosses(schema).
absl::Status ApplyKeyLosses(const Schema& schema, Value& key, Arena& arena);

}  // namespace walpost
