#include "walpost/base/nearest.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"

namespace walpost {
namespace {

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]);
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

void NearestName::Consider(absl::string_view candidate) {
  if (wanted_.size() >= candidate.size() + limit_ || candidate.size() >= wanted_.size() + limit_)
    return;
  if (const size_t distance = EditDistance(wanted_, candidate); distance < limit_) {
    limit_ = distance;
    nearest_ = std::string(candidate);
  }
}

}  // namespace walpost
