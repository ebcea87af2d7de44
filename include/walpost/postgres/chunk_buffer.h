#pragma once

#include <deque>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// The lines of one COPY TO STDOUT, gathered as they arrive and without waiting for any. If it is
// destroyed before the COPY ends, that is cancelled in the server. One thread.
class ChunkBuffer {
 public:
  // The connection is inside the transaction to read in.
  ChunkBuffer(Connection connection, size_t most_bytes)
      : connection_(std::move(connection)), most_bytes_(most_bytes) {}
  ChunkBuffer(const ChunkBuffer&) = delete;
  ChunkBuffer& operator=(const ChunkBuffer&) = delete;
  ~ChunkBuffer() { Abandon(); }

  // The server refuses more than one statement.
  absl::Status Start(const std::string& sql);
  // Takes what has arrived, as far as there is room. When the COPY has ended, so has its
  // transaction, and the connection is returned.
  absl::StatusOr<std::optional<Connection>> Gather();
  void Await(absl::Duration timeout) const;
  void Abandon();

  bool is_reading() const { return connection_.has_value(); }
  size_t size() const { return lines_.size(); }
  CopyData Take();
  // Of all that has arrived.
  int64_t rows() const { return rows_; }
  size_t bytes() const { return bytes_; }

 private:
  std::optional<Connection> connection_;
  size_t most_bytes_;
  bool copying_ = false;
  std::deque<CopyData> lines_;
  size_t held_bytes_ = 0;
  size_t bytes_ = 0;
  int64_t rows_ = 0;
};

}  // namespace walpost
