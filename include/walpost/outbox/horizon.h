#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/outbox/outbox.h"

namespace walpost {

// Tells the rows that the relay is done with from those that it has yet to send. A row's time says
// nothing of that: its transaction may have been open for days. In doubt, a row is yet to be sent.
struct Horizon {
  // Begins a read-only transaction on `outbox.sql`, and judges the rows that it sees. Kafka must be
  // read afterwards.
  static absl::StatusOr<Horizon> Begin(Outbox& outbox);

  // A condition on the rows of a table.
  std::string passed_sql;
  // Why a row that the relay has passed may never have been sent, such as a gap. Usually empty.
  std::string doubt;
  // The same doubt, of the rows written until then by the relay's clock: they were passed over on
  // purpose.
  std::optional<int64_t> unsent_until_us;
  bool has_relay = true;  // False if the connector has never run.
};

}  // namespace walpost
