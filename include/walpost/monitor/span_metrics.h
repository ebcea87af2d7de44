#pragma once

#include "walpost/http/exposition.h"

namespace walpost {

// Adds nothing unless the process exports spans.
void AddSpanMetrics(Exposition& out);

}  // namespace walpost
