#include "walpost/base/failpoint.h"

namespace walpost {

[[gnu::weak]] bool IsPlanted(Failpoint /*failpoint*/) { return false; }

}  // namespace walpost
