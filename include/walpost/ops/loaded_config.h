#pragma once

#include "walpost/base/clock.h"
#include "walpost/config/load.h"
#include "walpost/feed/leadership.h"

namespace walpost {

// When the config was last written, since 1970: the time of its file, or now if it has no file or
// --set changes what it captures. Call it before the file is read.
int64_t ConfigWrittenAt(const ConfigSources& sources, const Clock& clock);

LoadedConfig DescribeLoadedConfig(const ConfigSources& sources, const Settings& settings,
                                  int64_t written_us, const Clock& clock);

}  // namespace walpost
