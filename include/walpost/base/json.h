// Small JSON documents, for replies and log lines. Records have their own, faster writer.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace walpost {

// `text` with each byte that is not part of a UTF-8 character replaced by a question mark.
std::string ValidUtf8(absl::string_view text);

// One value, held as its text.
class Json {
 public:
  using Members = std::vector<std::pair<std::string, Json>>;

  static Json Object(const Members& members);
  static Json Array(const std::vector<Json>& items);

  // NOLINTBEGIN(google-explicit-constructor): members and items are written as plain values.
  Json() = default;
  Json(absl::string_view text);
  Json(const std::string& text) : Json(absl::string_view(text)) {}
  Json(const char* text) : Json(absl::string_view(text)) {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(double value);
  template <std::integral T>
  Json(T value) : text_(std::to_string(value)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  // NOLINTEND(google-explicit-constructor)

  // One member or item on each line, for people.
  std::string Indented() const;
  const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

}  // namespace walpost
