#pragma once

#include <memory>

#include "walpost/ports/wal_stream.h"
#include "walpost/postgres/primary.h"
#include "walpost/postgres/replication_stream.h"

namespace walpost {

// The slot's stream, which is opened and closed again as sessions come and go.
class PostgresStream : public WalStream {
 public:
  PostgresStream(const DatabaseSettings& settings, const Clock& clock, Primary& primary)
      : settings_(settings), clock_(clock), primary_(primary) {}

  absl::Status Start() override;
  void Finish() override;
  absl::Status Check() override;
  absl::StatusOr<std::optional<absl::string_view>> NextFrame() override;
  absl::StatusOr<bool> Receive(absl::Duration timeout, bool coalesce) override;
  bool ReportsDecoding() override;
  std::optional<Lsn> DecodableFrom() override;
  void Acknowledge(Lsn lsn) override;
  void Reply(Lsn received) override;

  // Without waiting for the server.
  void Close() { open_.reset(); }

 private:
  const DatabaseSettings& settings_;
  const Clock& clock_;
  Primary& primary_;
  std::unique_ptr<ReplicationStream> open_;
  CopyData frame_;
};

}  // namespace walpost
