#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace walpost {

// The values of Debezium's `*.name.adjustment.mode`.
enum class NameAdjustment { kNone, kAvro, kAvroUnicode };

// `name`, with the characters replaced that Avro does not allow in one.
std::string AdjustName(absl::string_view name, NameAdjustment mode, bool keep_dots = false);

}  // namespace walpost
