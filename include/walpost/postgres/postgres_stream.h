#pragma once

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "walpost/ports/wal_stream.h"
#include "walpost/postgres/bulk_pass.h"
#include "walpost/postgres/primary.h"
#include "walpost/postgres/replication_stream.h"

namespace walpost {

// The slot's stream, which is opened and closed again as sessions come and go. Far behind, the
// frames come from a BulkPass instead, while the WAL sender only keeps the slot and takes the
// acknowledgements.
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
  void Close();

 private:
  absl::Status Open(Lsn from);
  absl::Status WhileSlotIsReserved(absl::FunctionRef<absl::Status()> action);
  void ConsiderBulk(const pgoutput::CommitFrame& commit);
  absl::Status LeaveBulk();
  absl::Status AdvanceToAcknowledged();
  absl::Status Reopen(Lsn from);

  const DatabaseSettings& settings_;
  const Clock& clock_;
  Primary& primary_;
  std::unique_ptr<ReplicationStream> open_;
  CopyData frame_;
  Lsn acknowledged_;

  std::unique_ptr<BulkPass> bulk_;
  // The stream's frames are counted from this commit on, to judge whether bulk reading would pay.
  Lsn sampled_from_;
  uint64_t sampled_frames_ = 0;
  absl::Time next_bulk_ = absl::InfinitePast();
};

}  // namespace walpost
