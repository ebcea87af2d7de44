#pragma once

#include "absl/status/statusor.h"
#include "walpost/config/settings.h"
#include "walpost/ports/journal_store.h"

namespace walpost {

// The position, and the notes that were written around it. Empty if its topic does not exist.
absl::StatusOr<Journal> ReadJournal(const Settings& settings, JournalStore& store);

}  // namespace walpost
