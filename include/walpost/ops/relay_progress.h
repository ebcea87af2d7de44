#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "walpost/feed/startup_state.h"
#include "walpost/ports/outbox_reader.h"

namespace walpost {

// How far a connector's relay has got with the rows that a reader sees.
struct RelayProgress {
  static RelayProgress OfPolling() { return {{SentRowsPredicate::Kind::kMarked}}; }
  // `acknowledged` are the rows that the slot has passed. `state` must be read after them, so that
  // it shows whether the slot got there by walpost's doing.
  static RelayProgress OfSlot(const SentRowsPredicate& acknowledged, const StartupState& state);

  SentRowsPredicate sent;
  // Why a row that counts as sent may never have been, such as a gap. Usually empty.
  std::string doubt;
  // snapshot.mode=no_data or an accepted gap has passed over rows without sending them. So a row
  // written until this time, by the relay's clock, is in the same doubt.
  std::optional<int64_t> unsent_until_us;
  bool has_relay = true;  // False if the connector has never run.
};

}  // namespace walpost
