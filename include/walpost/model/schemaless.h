#pragma once

namespace walpost {

// The name of a struct that in Connect is a map with no schema. Converters write it as that.
inline constexpr char kSchemalessName[] = "walpost.Schemaless";

}  // namespace walpost
