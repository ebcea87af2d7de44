#include "walpost/base/lsn.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace walpost {

std::optional<Lsn> Lsn::Parse(absl::string_view text) {
  const size_t slash = text.find('/');
  uint32_t high = 0;
  uint32_t low = 0;
  if (slash == absl::string_view::npos || !absl::SimpleHexAtoi(text.substr(0, slash), &high) ||
      !absl::SimpleHexAtoi(text.substr(slash + 1), &low)) {
    return std::nullopt;
  }
  return Lsn{uint64_t{high} << 32 | low};
}

std::string Lsn::ToString() const {
  return absl::StrFormat("%X/%X", value >> 32, static_cast<uint32_t>(value));
}

}  // namespace walpost
