// The topics that walpost keeps for itself, reached outside the session's producer. Calls block for
// a bounded time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "walpost/base/status.h"
#include "walpost/model/record.h"
#include "walpost/position/position.h"

namespace walpost {

enum class OwnTopic { kPosition, kDeadLetters };

class JournalStore {
 public:
  using Visitor = absl::FunctionRef<absl::Status(absl::string_view key, NullableBytes value)>;

  virtual ~JournalStore() = default;

  // Creates the topic if it is missing, and returns the size of the largest record it takes.
  virtual absl::StatusOr<size_t> Ensure(OwnTopic topic) = 0;
  // Visits the committed records among the last `tail` offsets of each partition, or all if zero.
  // NotFound only if the topic does not exist.
  virtual absl::Status Read(const std::string& topic, int64_t tail, Visitor visitor) = 0;
  // Writes to the position topic outside any transaction, fencing nobody, and waits.
  virtual absl::Status Write(const JournalEntry& entry) = 0;
  // The same for several, in order.
  virtual absl::Status WriteAll(std::span<const JournalEntry> entries) {
    for (const JournalEntry& entry : entries) RETURN_IF_ERROR(Write(entry));
    return absl::OkStatus();
  }
};

}  // namespace walpost
