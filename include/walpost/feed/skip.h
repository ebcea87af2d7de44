// A person's consent to pass a bad event, or their word on a table. The relay never gives it on its
// own.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/config/settings.h"
#include "walpost/ports/journal_store.h"

namespace walpost {

// The event that the relay is held at, if its position has not passed it since.
std::optional<HeldEvent> FindHeldEvent(const Journal& journal);

// Lets the held event pass as a dead letter, if `id` is its id or its place in the stream.
absl::StatusOr<HeldEvent> Skip(const Settings& settings, JournalStore& store,
                               const std::string& id);

// Answers the question about `table` that the relay is held at: its changes are sent as those of
// `send_as`, or left out if that is empty.
absl::StatusOr<HeldEvent> Decide(const Settings& settings, JournalStore& store,
                                 const std::string& table, const std::string& send_as);

}  // namespace walpost
