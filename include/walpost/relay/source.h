// The database, as the relay sees it.
//
// Calls block, for a bounded time or until a stop is requested (Cancelled). Unavailable means that
// connecting again may help. While a stream is open, the source itself keeps it alive.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/model/change.h"
#include "walpost/model/table.h"
#include "walpost/pgoutput/decoder.h"
#include "walpost/position/continuity.h"

namespace walpost {

struct SnapshotTable {
  Table table;
  int64_t estimated_rows = 0;  // Zero if unknown.
};

struct SnapshotRow {
  size_t table = 0;  // Index into tables().
  std::span<const Cell> cells;
};

// The captured tables at one moment, read one after another.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  virtual const std::vector<SnapshotTable>& tables() const = 0;
  virtual uint32_t xid() const = 0;

  // Nothing at the end. A row stays valid through the next call too, for looking ahead.
  virtual absl::StatusOr<std::optional<SnapshotRow>> Next() = 0;
};

struct SnapshotScope {
  std::vector<std::string> names;  // Of the tables. Empty: all that the config asks for.
  bool only_pending = false;       // Just the rows that polling has not sent, oldest first.
};

struct NewSlot {
  Lsn start;
  std::string snapshot_name;  // Shows exactly what precedes the stream, until StartStream().
};

class Source {
 public:
  virtual ~Source() = default;

  // Finds the primary.
  virtual absl::Status Connect() = 0;
  // Closes everything at once and frees the slot. The last frame stays valid.
  virtual void Disconnect() = 0;

  virtual absl::StatusOr<Server> Identify() = 0;

  virtual absl::StatusOr<std::optional<Slot>> FindSlot() = 0;
  // AlreadyExists if another relay was quicker.
  virtual absl::StatusOr<NewSlot> CreateSlot() = 0;
  virtual absl::Status DropSlot() = 0;

  // With `may_be_cached`, tables created in the last moments may be missing, which is much cheaper.
  // What it says of the others is current.
  virtual absl::StatusOr<Publication> ReadPublication(bool may_be_cached) = 0;
  // Creates the publication or adds tables to it, as far as the config allows.
  virtual absl::StatusOr<Publication> PreparePublication(bool only_inserts_needed) = 0;

  // With no `exported_name`, as of now.
  virtual absl::StatusOr<std::unique_ptr<Snapshot>> OpenSnapshot(const std::string& exported_name,
                                                                 const SnapshotScope& scope) = 0;
  // A position after every commit that is visible now, which the stream is sure to reach.
  virtual absl::StatusOr<Lsn> MarkWal() = 0;

  // Takes the slot and streams from its own position, again if a stream is open. AlreadyExists
  // while another client has it.
  virtual absl::Status StartStream() = 0;
  // Waits until the server has the last acknowledgement, and frees the slot.
  virtual void FinishStream() = 0;
  // Fails once the server is gone, is shutting down, or has ended our stream. Reads no frames
  // from a live stream. DataLoss as for NextFrame().
  virtual absl::Status CheckStream() = 0;

  // A frame that has arrived, valid until the next call. DataLoss if the publication did not exist
  // at this point of the WAL.
  virtual absl::StatusOr<std::optional<absl::string_view>> NextFrame() = 0;
  // Reads from the server, and says whether a frame has arrived. With `coalesce` it may pause for a
  // fraction of a millisecond to read more at a time.
  virtual absl::StatusOr<bool> Receive(absl::Duration timeout, bool coalesce) = 0;
  // The stream leaves out every commit before this. Nothing while the server has yet to get there.
  virtual std::optional<Lsn> DecodableFrom() = 0;

  // Lets the slot give up what lies before `lsn`.
  virtual void Acknowledge(Lsn lsn) = 0;
  // Answers a keepalive without moving the slot, so that a server that shuts down need not wait.
  virtual void Reply(Lsn received) = 0;

  // The table that the relation's changes are reported under, if the connector captures it.
  virtual absl::StatusOr<std::optional<Table>> Describe(const pgoutput::Relation& relation) = 0;
};

}  // namespace walpost
