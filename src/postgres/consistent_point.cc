#include "walpost/postgres/consistent_point.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace walpost {
namespace {

std::optional<Lsn> FindLsnIn(absl::string_view text) {
  constexpr char kDigits[] = "0123456789ABCDEF";
  const size_t slash = text.find('/');
  if (slash == 0 || slash == absl::string_view::npos) return std::nullopt;
  const size_t before = text.find_last_not_of(kDigits, slash - 1);
  text = text.substr(0, text.find_first_not_of(kDigits, slash + 1));
  return Lsn::Parse(before == absl::string_view::npos ? text : text.substr(before + 1));
}

}  // namespace

void ConsistentPoint::Note(absl::string_view function, absl::string_view message,
                           absl::string_view detail) {
  if (function == "CreateDecodingContext" && FindLsnIn(detail)) {
    reported_ = true;
    point_.reset();
  } else if (function == "SnapBuildRestore" || function == "SnapBuildFindSnapshot") {
    // These functions also log the steps on the way to the point, with an LSN too. Only those lines
    // have a number in their detail: that of the transactions which are still to end.
    if (std::none_of(detail.begin(), detail.end(), absl::ascii_isdigit))
      point_ = FindLsnIn(message);
  }
}

}  // namespace walpost
