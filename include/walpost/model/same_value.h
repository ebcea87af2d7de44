#pragma once

#include "walpost/model/value.h"

namespace walpost {

// For two values of one schema. As in Java's equals(), NaN is NaN, and 0.0 is not -0.0.
bool SameValue(const Value& a, const Value& b);

}  // namespace walpost
