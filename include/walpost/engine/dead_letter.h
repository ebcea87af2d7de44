// Dead letters: a bad event's row, whole, with why it failed. docs/reference/stored-formats.md
// gives the format.
#pragma once

#include <cstddef>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "walpost/config/settings.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/position/position.h"

namespace walpost {

// The value of the dead letter for a change, or for a logical message.
std::string DescribeChange(const Table& table, const Plan& plan, const Change& change,
                           const Provenance& provenance);
std::string DescribeMessage(const LogicalMessage& message, const Provenance& provenance);

struct DeadLetter {
  HeldEvent event;
  std::string origin;  // The table, or the message's prefix.
  std::string topic;   // Where it was bound, if it got as far as having a topic.
  std::string value;
};

// Passes the letter to `send` as one record, or in numbered parts if it exceeds `limit_bytes`.
absl::Status SplitDeadLetter(const DeadLetter& letter, const Settings& settings, size_t limit_bytes,
                             absl::FunctionRef<absl::Status(const EncodedRecord&)> send);

}  // namespace walpost
