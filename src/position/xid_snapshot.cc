#include "walpost/position/xid_snapshot.h"

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace walpost {

std::optional<XidSnapshot> XidSnapshot::Parse(absl::string_view text) {
  std::vector<uint32_t> xids;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(":,"), absl::SkipEmpty())) {
    uint64_t xid = 0;
    if (!absl::SimpleAtoi(word, &xid)) return std::nullopt;
    xids.push_back(static_cast<uint32_t>(xid));
  }
  if (xids.size() < 2) return std::nullopt;
  return XidSnapshot{xids[0], xids[1], {xids.begin() + 2, xids.end()}};
}

bool XidSnapshot::Sees(uint32_t xid) const {
  return XidPrecedes(xid, xmax) && !absl::c_linear_search(running, xid);
}

std::string XidSnapshot::ToString() const {
  return absl::StrCat(xmin, ":", xmax, ":", absl::StrJoin(running, ","));
}

}  // namespace walpost
