// What StringConverter and SimpleHeaderConverter have in common.
#pragma once

#include <optional>

#include "absl/time/time.h"
#include "walpost/convert/converter.h"
#include "walpost/text/text_writer.h"

namespace walpost {

// Appends a null, a boolean, a number or a string as Java prints it. False for anything else.
bool AppendScalarText(const Schema& schema, const Value& value, TextWriter& out);

// The instant in a value of Connect's Date, Time or Timestamp type. Unset for any other value.
std::optional<absl::Time> AsJavaDate(const Schema& schema, const Value& value);

// An encoder that gives null bytes for a null, and otherwise what `append` writes.
Encoder TextEncoder(SchemaPtr schema, void (*append)(const Schema&, const Value&, TextWriter&));

}  // namespace walpost
