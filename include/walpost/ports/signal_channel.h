#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace walpost {

inline constexpr size_t kMaxSignalBytes = 64 << 10;

// Where signals come from, other than the stream. No call waits for a server, and none fails: a
// channel logs its own trouble and tries again, since that must not stop the events. One thread.
class SignalChannel {
 public:
  struct Message {
    std::string text;   // Cut after kMaxSignalBytes + 1, which shows that it is too long.
    std::string place;  // For the log, as "line 3 of FILE".
  };
  struct Batch {
    std::vector<Message> messages;
    std::optional<int64_t> next_offset;  // Of the signal topic, if that has moved on.
  };

  virtual ~SignalChannel() = default;

  // Why signals would not arrive, or not all. It alone may wait. It takes and changes nothing.
  virtual absl::Status Probe() = 0;

  // Starts a session, in which all that was not released comes again. `offset` is the last
  // `next_offset` that was stored, or negative.
  virtual void Open(int64_t offset) = 0;
  virtual void Close() = 0;
  // What has arrived since the last call. Cheap enough to call after each read of the stream.
  virtual Batch Take() = 0;
  // Whether Take() would have a message. It stays for that call, even in the next session.
  virtual bool HasMessage() = 0;
  // The effect of all that was taken is in a stored position.
  virtual void Release() = 0;
};

}  // namespace walpost
