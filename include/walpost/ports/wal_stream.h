#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "walpost/base/lsn.h"

namespace walpost {

// The frames of the connector's slot. While it is open it keeps itself alive, however long nobody
// reads it.
class WalStream {
 public:
  virtual ~WalStream() = default;

  // Takes the slot and streams from its own position, again if a stream is open. An outage while
  // another client has it.
  virtual absl::Status Start() = 0;
  // Waits until the server has the last acknowledgement, and frees the slot.
  virtual void Finish() = 0;
  // Fails once the server is gone, is shutting down, or has ended our stream. Reads no frames from
  // a live stream. A gap as for NextFrame().
  virtual absl::Status Check() = 0;

  // A frame that has arrived, valid until the next call. A gap if the publication did not exist at
  // this point of the WAL.
  virtual absl::StatusOr<std::optional<absl::string_view>> NextFrame() = 0;
  // Reads from the server, and says whether a frame has arrived. With `coalesce` it may pause for a
  // fraction of a millisecond to read more at a time.
  virtual absl::StatusOr<bool> Receive(absl::Duration timeout, bool coalesce) = 0;
  // Whether this server says from where it can decode. Known as soon as the stream is open.
  virtual bool ReportsDecoding() = 0;
  // The stream leaves out every commit before this. Nothing until the server has said where that
  // is.
  virtual std::optional<Lsn> DecodableFrom() = 0;

  // Lets the slot give up what lies before `lsn`.
  virtual void Acknowledge(Lsn lsn) = 0;
  // Answers a keepalive without moving the slot, so that a server that shuts down need not wait.
  virtual void Reply(Lsn received) = 0;
};

}  // namespace walpost
