// JSON text as Jackson, the library behind Connect's JsonConverter, writes it. Functions that
// expect valid input are safe on any, though what they then write is unspecified.
#pragma once

#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"
#include "walpost/text/text_writer.h"

namespace walpost {

// Whether the first thing in `text` opens an object or an array.
bool OpensJsonContainer(absl::string_view text);

// Whether `text` is one JSON value in UTF-8, with no number beyond the range of a double.
bool IsValidJson(absl::string_view text);

// Appends UTF-8 `text` as a JSON string.
void AppendJsonString(absl::string_view text, TextWriter& out);

// Appends valid `json` without its whitespace, and with its strings escaped as above. Members and
// digits are copied as they are. Any depth is fine.
void AppendCompactJson(absl::string_view json, TextWriter& out);

// The text that `escaped`, the inside of a JSON string, stands for. It may point into `escaped`.
// As in Java, half a surrogate pair becomes a question mark.
absl::string_view UnescapeJson(absl::string_view escaped, Arena& arena);

}  // namespace walpost
