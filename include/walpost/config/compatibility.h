// The key that asks for Debezium's bytes where walpost's own would keep more.
#pragma once

#include "absl/status/status.h"
#include "walpost/config/options.h"

namespace walpost {

inline constexpr char kCompatibilityKey[] = "walpost.compatibility";
inline constexpr char kCopyDebezium[] = "walpost.compatibility=debezium";

// Checks the connector's key, and hands it on to `worker`, whose converters the connector may use.
absl::Status ReadCompatibility(const Options& connector, Properties& worker);

// `options` may be any scope of the connector's keys or the worker's. The answer changes only
// defaults, so a key that is set on its own still holds.
bool CopiesDebezium(const Options& options);

// Whether any of the connector's transforms is of this class, such as "MaskField". Some of
// Debezium's ways are not safe to copy beside them.
bool HasTransform(const Options& options, absl::string_view class_name);

}  // namespace walpost
