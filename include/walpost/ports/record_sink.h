// Kafka's producer, as the engine sees it. Calls block for a bounded time, and their errors are
// typed by base/fault.h. After an outage the producer is spent: close it, and start again from the
// stored position.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/model/record.h"

namespace walpost {

// Numbers a record. Its delivery report returns the number.
enum class Ticket : uint64_t {};

// An upper bound on a record's size in a batch of its own.
size_t WireBytes(const EncodedRecord& record);

// Called from within the sink's calls.
class DeliveryListener {
 public:
  virtual ~DeliveryListener() = default;
  virtual void Confirmed(Ticket ticket) = 0;
  // The broker refuses whole batches, so `fault` may be another record's.
  virtual void Refused(Ticket ticket, const absl::Status& fault) = 0;
};

enum class Transactions {
  kNone,
  kUsed,  // Opening fences every earlier producer of the connector, and settles its transaction.
};

enum class Admission {
  kSure,      // By all that is known of its topic, the broker will take the record.
  kDoubtful,  // Only the broker can tell, as of a record that fits only if it compresses well.
};

class RecordSink {
 public:
  virtual ~RecordSink() = default;

  // Makes a new producer.
  virtual absl::Status Open(DeliveryListener* listener, Transactions transactions) = 0;
  // Drops what is not yet sent, and aborts an open transaction.
  virtual void Close() = 0;

  // An event's or a topic's fault if the record cannot be sent now. Asking again looks at the topic
  // again.
  virtual absl::StatusOr<Admission> Admit(const EncodedRecord& record) = 0;
  // Copies an admitted record, which will never overtake an earlier one on its partition. False
  // while there is no room: poll, and offer it again.
  virtual absl::StatusOr<bool> Offer(const EncodedRecord& record, Ticket ticket) = 0;
  // Sends an admitted record while no other is unconfirmed, so that a refusal is its own: an
  // event's or a topic's fault. While there is no answer, repeat the call. A refusal spends the
  // producer only if it has transactions.
  virtual absl::Status SendAlone(const EncodedRecord& record) = 0;
  // Serves delivery reports, waiting for one at most `timeout`. With `flush`, what has been offered
  // goes out at once instead of waiting for a fuller batch.
  virtual absl::Status Poll(absl::Duration timeout, bool flush) = 0;
  // With transactions only: commits all that was offered, which must be confirmed.
  virtual absl::Status Commit() = 0;

  // Whether some offered records wait for others to be confirmed. Only a call to the sink sends
  // them.
  virtual bool HoldsBack() const = 0;
  // How many partitions have records that are not yet confirmed.
  virtual size_t PartitionsInUse() const = 0;
  // Whether the brokers have confirmed records, but none of them within a few milliseconds.
  virtual bool IsFar() const = 0;
  // The end of the latest pause that the brokers have asked for because of a quota.
  virtual absl::Time ThrottledUntil() const = 0;
  // The latest trouble with the brokers, for the log. May be empty.
  virtual std::string Trouble() const = 0;
};

}  // namespace walpost
