// A slot beside the connector's own, for as long as its connection lasts: the server drops it even
// if this process is killed. One thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/postgres/primary.h"
#include "walpost/postgres/replication_stream.h"

namespace walpost {

class TemporarySlot {
 public:
  struct Figures {
    Lsn wal_end;  // Past every commit that any slot has been sent.
    bool connector_has_slot = false;
    Lsn connector_confirmed;
    int connector_pid = 0;  // Zero while nobody reads the connector's slot.
  };

  TemporarySlot(const DatabaseSettings& settings, const Clock& clock, Primary& primary,
                int64_t max_wal_bytes)
      : settings_(settings), clock_(clock), primary_(primary), max_wal_bytes_(max_wal_bytes) {}

  // Creates the slot, which waits for the transactions that are open, and starts its stream. That
  // has every commit after the position returned.
  absl::StatusOr<Lsn> Open();
  void Close() { stream_.reset(); }
  // Valid from Open() to Close().
  ReplicationStream& stream() { return *stream_; }

  // Fails once the slot holds more WAL than it may, or has come to count as a standby.
  absl::StatusOr<Figures> Look();
  // Lets the slot give up what lies before `lsn`.
  void Release(Lsn lsn);

 private:
  const DatabaseSettings& settings_;
  const Clock& clock_;
  Primary& primary_;
  int64_t max_wal_bytes_;
  std::string name_;
  bool may_be_synchronous_ = false;
  std::unique_ptr<ReplicationStream> stream_;
};

}  // namespace walpost
