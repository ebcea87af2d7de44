// What shows in Debezium's output of how Java holds strings. All text is UTF-8.
#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"
#include "walpost/model/value.h"

namespace walpost {

void ForEachUtf16Unit(absl::string_view text, absl::FunctionRef<void(char16_t)> visit);

// String.hashCode().
uint32_t StringHashCode(absl::string_view text);

// The longest start of `text` that has at most `units` UTF-16 units and splits no character.
absl::string_view Utf16Prefix(absl::string_view text, size_t units);

// `pairs` holds keys and values in turn, and the keys are text or integers. Returns them in the
// order of a java.util.HashMap that was made for `capacity` entries and then filled with them.
std::span<const Value> InHashMapOrder(std::span<const Value> pairs, Arena& arena,
                                      size_t capacity = 16);

}  // namespace walpost
