// Where a live record is not the one that walpost builds.
#pragma once

#include <vector>

#include "walpost/ops/shadow_record.h"

namespace walpost {

inline constexpr char kAbsentText[] = "(absent)";

// Empty if they are identical, apart from what changes from one run of a connector to the next.
// `in_row` is walpost's text. `reader` is reset.
std::vector<Difference> DiffLive(const BuiltTexts& built, const RecordTexts& live,
                                 const ShadowOrigin& origin, RecordReader& reader);

}  // namespace walpost
