// Kafka, as the relay sees it.
//
// Calls block for a bounded time. DeadlineExceeded means that the brokers have not answered and the
// call may be repeated. After Unavailable or Aborted the producer is spent: close it, and replay
// from the stored position.
//
// A verdict on one record is InvalidArgument if the record itself is at fault (too large, invalid),
// and FailedPrecondition if its topic is (missing, not authorised).
#pragma once

#include <cstddef>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/model/record.h"
#include "walpost/position/ledger.h"

namespace walpost {

inline bool IsVerdict(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status);
}

// An upper bound on a record's size in a batch of its own.
size_t WireBytes(const EncodedRecord& record);

// Called from within the sink's calls.
class DeliveryListener {
 public:
  virtual ~DeliveryListener() = default;
  virtual void Confirmed(Ticket ticket) = 0;
  // The broker refuses whole batches, so `verdict` may be another record's fault.
  virtual void Refused(Ticket ticket, const absl::Status& verdict) = 0;
};

enum class OwnTopic { kPosition, kDeadLetters };

class Sink {
 public:
  using Visitor = absl::FunctionRef<absl::Status(absl::string_view key, NullableBytes value)>;

  virtual ~Sink() = default;

  // Makes a new producer. Under exactly-once it fences every earlier one and settles its open
  // transaction; `for_snapshot` allows a transaction to last as long as the brokers let it.
  virtual absl::Status Open(DeliveryListener* listener, bool for_snapshot) = 0;
  // Drops what is not yet sent, and aborts an open transaction.
  virtual void Close() = 0;

  // A verdict if the record cannot be sent now. Asking again looks at the topic again.
  virtual absl::Status Admit(const EncodedRecord& record) = 0;
  // Copies an admitted record, which will never overtake an earlier one on its partition. False
  // while there is no room: poll, and offer it again.
  virtual absl::StatusOr<bool> Offer(const EncodedRecord& record, Ticket ticket) = 0;
  // Serves delivery reports, waiting for one at most `timeout`. With `flush`, what has been offered
  // goes out at once instead of waiting for a fuller batch.
  virtual absl::Status Poll(absl::Duration timeout, bool flush) = 0;
  // Exactly-once only: commits all that was offered, which must be confirmed.
  virtual absl::Status Commit() = 0;

  // Creates the topic if it is missing, and returns the size of the largest record it takes.
  virtual absl::StatusOr<size_t> Ensure(OwnTopic topic) = 0;
  // Visits the committed records among the last `tail` offsets of each partition, or all if zero.
  // NotFound only if the topic does not exist.
  virtual absl::Status Read(const std::string& topic, int64_t tail, Visitor visitor) = 0;
  // Writes to the position topic outside any transaction, fencing nobody, and waits.
  virtual absl::Status Write(const JournalEntry& entry) = 0;

  // The latest trouble with the brokers, for the log. May be empty.
  virtual std::string Trouble() const = 0;
};

}  // namespace walpost
