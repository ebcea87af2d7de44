#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/postgres/bulk_plan.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// One range of the WAL, decoded by pg_logical_slot_get_binary_changes() from a temporary copy of a
// slot. The server decodes the whole range before it sends any of it. One thread.
//
// Each range has a connection of its own: in several minor versions of PostgreSQL, a session that
// runs pgoutput again and again leaks memory or runs out of callbacks.
class BulkRange {
 public:
  // How the copies of the connector's slot are named.
  static std::string SlotPrefix(const DatabaseSettings& settings);

  // Has the server start on the transactions that commit from `from` until `end`, with a copy of
  // `source_slot`. That must not be further than `from`.
  static absl::StatusOr<std::unique_ptr<BulkRange>> Start(const Connection& primary,
                                                          const DatabaseSettings& settings,
                                                          const std::string& source_slot, Lsn from,
                                                          Lsn end);
  ~BulkRange() { connection_.Cancel(); }

  const std::string& slot() const { return slot_; }
  int socket() const { return PQsocket(connection_.get()); }

  // Reads the socket, and says whether the range is decoded. Its slot then stands at its end.
  absl::StatusOr<bool> IsDecoded();
  // Once it is decoded: moves a message that has arrived into `data`, and points `frame` at it, as
  // the WAL sender would have framed it.
  absl::StatusOr<Connection::Copy> Take(int64_t send_time, CopyData& data,
                                        absl::string_view& frame);
  absl::Status Consume() { return connection_.Consume(); }
  // After the last message. Drops the slot, and returns where the range has ended, which is at the
  // end of a WAL record.
  absl::StatusOr<Lsn> Finish();

 private:
  explicit BulkRange(Connection connection);

  Connection connection_;
  std::string slot_;
  absl::Time deadline_;
  absl::Status warning_;
  bool copying_ = false;
  bool decoded_ = false;
  CopyData first_;
};

}  // namespace walpost
