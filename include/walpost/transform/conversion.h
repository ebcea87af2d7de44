// For the transforms that give a whole key or value, or some of its fields, another type.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "walpost/text/date_format.h"
#include "walpost/transform/transform.h"

namespace walpost {

struct Conversion {
  Schema schema;
  // Never gets a null. An error never holds the value.
  std::function<absl::Status(Value& value, Arena& arena)> convert;
};

// A step that converts all of one side.
BoundStep MakeWholeConversion(const Shape& input, Side side, Conversion conversion);

// A step that converts the fields for which `choose` gives a conversion. An error from `choose`
// fails the whole shape; for a member of JSON, whose null has no type, it fails only other values.
BoundStep MakeFieldConversions(
    const Shape& input, Side side, bool replace_nulls,
    absl::FunctionRef<absl::StatusOr<std::optional<Conversion>>(const Field&)> choose);

// The milliseconds in one unit of Connect's Date, Time or Timestamp. Unset for any other schema.
std::optional<int64_t> ConnectTimeUnitMs(const Schema& schema);

// Reads a SimpleDateFormat pattern. A failure names the key.
absl::StatusOr<DateFormat> ReadDateFormat(const Options& options, absl::string_view key,
                                          absl::string_view fallback);

}  // namespace walpost
