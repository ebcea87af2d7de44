// A key's bytes decide its partition, and a registered schema must stay compatible with the last.
// So where either comes from expanded JSON, it loses what it would lose in Debezium: the digits
// beyond a double, null members and empty arrays.
#pragma once

#include "absl/status/status.h"
#include "walpost/base/arena.h"
#include "walpost/model/schema.h"

namespace walpost {

// `schema` without the members that Debezium would drop.
SchemaPtr SchemaAfterLosses(const SchemaPtr& schema);

// Rewrites `value`, which is of `schema`, as one of SchemaAfterLosses(schema).
absl::Status ApplyMemberLosses(const Schema& schema, Value& value, Arena& arena);

}  // namespace walpost
