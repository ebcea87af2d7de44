// Linked into walpost_planted and simulate_planted, whose faults the checkers must catch.
#include "walpost/base/failpoint.h"

namespace walpost {

bool IsPlanted(Failpoint /*failpoint*/) { return true; }

}  // namespace walpost
