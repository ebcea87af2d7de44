#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "walpost/config/settings.h"
#include "walpost/engine/connector_status.h"
#include "walpost/ports/journal_store.h"

namespace walpost {

// Reads ever more of the position topic, from its end backwards, until `is_complete` or there is no
// more. Each reading starts with `reset` and visits the records in order. The topic need not exist.
absl::Status ReadPositionTopic(const Settings& settings, JournalStore& store,
                               absl::FunctionRef<void()> reset, JournalStore::Visitor visit,
                               absl::FunctionRef<bool()> is_complete);

// The position, and the notes that were written around it.
absl::StatusOr<Journal> ReadJournal(const Settings& settings, JournalStore& store);

// A stop if the connector is paused, which `status` then shows. A feed calls it once it is its
// turn, so that neither a restart nor a standby ends a pause.
absl::Status HonourPause(const Journal& journal, ConnectorStatus& status);

}  // namespace walpost
