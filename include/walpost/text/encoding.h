// Text in a PostgreSQL server encoding, such as "LATIN1" or "EUC_JP", as UTF-8.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"

namespace walpost {

bool IsUtf8(absl::string_view bytes);

// Empty if `bytes` is not valid in the encoding, or holds a character that Unicode lacks. SQL_ASCII
// says nothing of the bytes above 127, so they must be UTF-8 already.
std::optional<std::string> ToUtf8(absl::string_view encoding, absl::string_view bytes);

// The same for many texts, without allocating for each. One thread.
class Utf8Converter {
 public:
  explicit Utf8Converter(absl::string_view encoding);

  // False if this system's iconv lacks the encoding. Only ASCII converts then.
  bool is_supported() const { return is_utf8_ || iconv_ != nullptr; }

  // The result is `bytes` itself, or lives in `arena`.
  std::optional<absl::string_view> Convert(absl::string_view bytes, Arena& arena) const;

 private:
  bool is_utf8_ = false;
  bool byte_by_byte_ = false;
  std::shared_ptr<void> iconv_;
};

}  // namespace walpost
