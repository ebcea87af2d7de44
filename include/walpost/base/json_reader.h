// Reads JSON into a plain tree. Payloads have their own, faster reader in text/json_tree.h.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace walpost {

struct JsonValue {
  enum class Kind { kNull, kBoolean, kNumber, kString, kArray, kObject };

  // The last member of that name, or null.
  const JsonValue* Find(absl::string_view member) const;
  // That member's text without the space around it, or the empty string.
  std::string Text(absl::string_view member) const;

  // Each is empty for a value of another kind, or a number that the type cannot hold.
  std::optional<bool> Boolean() const;
  std::optional<std::string> String() const;
  template <std::integral T>
  std::optional<T> Integer() const {
    T value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (kind != Kind::kNumber || error != std::errc() || end != text.data() + text.size())
      return std::nullopt;
    return value;
  }

  bool is_scalar() const { return kind != Kind::kNull && kind < Kind::kArray; }

  Kind kind = Kind::kNull;
  std::string name;  // Of an object's member.
  std::string text;  // Numbers and booleans too, as they were written.
  std::vector<JsonValue> children;
};

inline constexpr size_t kMaxDocumentDepth = 32;

struct JsonDialect {
  bool hand_written = false;  // Comments and trailing commas are allowed.
  size_t max_values = SIZE_MAX;
};

// Errors give a line number and never quote the text.
absl::StatusOr<JsonValue> ParseJson(absl::string_view text, JsonDialect dialect = {});

}  // namespace walpost
