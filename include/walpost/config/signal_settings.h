#pragma once

#include "absl/status/status.h"
#include "walpost/config/settings.h"

namespace walpost {

// Fills in `signals`, and adds the signal table to `capture`. All other settings must be read.
absl::Status ReadSignalSettings(Settings& settings);

// A signal file is emptied, so whoever may name one can destroy any file that walpost may write.
// Refuses one outside the directory that the `worker` file sets aside for posted configs.
absl::Status CheckPostedSignalFile(const Settings& settings, const Options& worker);

}  // namespace walpost
