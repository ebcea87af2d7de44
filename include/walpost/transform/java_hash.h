// The hashes by which Debezium's PartitionRouting picks a partition.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "walpost/model/schema.h"

namespace walpost {

// Whether Java gives equal values of this schema the same hashCode() in every run. A struct's
// depends on an address.
bool HasStableHashCode(const Schema& schema);

// hashCode() of the object that Connect holds for the value.
uint32_t JavaHashCode(const Schema& schema, const Value& value);

// Debezium's "murmur": an early 64-bit draft of MurmurHash3 with the seed 9001, unlike both the
// published one and Kafka's murmur2. It takes a string's bytes, and any other value's hashCode().
uint32_t DebeziumMurmur(const Schema& schema, const Value& value);

}  // namespace walpost
