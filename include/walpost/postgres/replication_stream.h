#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "walpost/postgres/connection.h"
#include "walpost/postgres/consistent_point.h"

namespace walpost {

// If the server had to convert changes to UTF-8, one byte that it cannot convert would end every
// reading at that place, whichever table it is in. Returns `name` in the encoding that commands
// then need.
absl::StatusOr<std::string> UseServerEncoding(Connection& connection, const std::string& name);
Properties PgoutputOptions(const std::string& publication);

// An open logical replication stream. A thread of its own sends the timed status updates, so the
// server keeps the stream however long the relay's thread waits for Kafka. Only the relay's thread
// may call the methods.
class ReplicationStream {
 public:
  // Leaves out what commits before `from`, or before the slot's own position if that is later.
  static absl::StatusOr<std::unique_ptr<ReplicationStream>> Start(Connection connection,
                                                                  const DatabaseSettings& settings,
                                                                  const Clock& clock,
                                                                  Lsn from = {});
  ~ReplicationStream();

  int server_pid() const { return server_pid_; }

  // Moves a frame that has arrived into `frame`, and says whether there was one.
  absl::StatusOr<bool> Take(CopyData& frame);
  absl::StatusOr<bool> Receive(absl::Duration timeout, bool coalesce);
  ConsistentPoint consistent_point();
  void Acknowledge(Lsn lsn);
  void Reply(Lsn received);
  // Ends the stream in order, so that the server has read the last acknowledgement. Discards
  // what is still to be read, and returns the error that came after it, if any.
  absl::Status Finish();

 private:
  ReplicationStream(Connection connection, const Clock& clock);

  static void OnNotice(void* self, const PGresult* notice);
  absl::StatusOr<bool> Prefetch(bool consume);
  void SendStatus(Lsn received, Lsn flushed, bool request_reply);
  void SendStatusUpdates(absl::Duration interval);
  void StopStatusUpdates();

  const Clock& clock_;
  int server_pid_ = 0;
  int socket_;
  size_t bytes_since_read_ = 0;
  absl::Duration silence_;

  std::mutex mutex_;  // Guards what follows.
  Connection connection_;
  CopyData next_;
  Lsn acknowledged_;
  absl::Status failure_;
  ConsistentPoint consistent_point_;
  std::string last_notice_;
  bool closing_ = false;
  std::condition_variable closed_;
  std::thread status_thread_;
};

}  // namespace walpost
