#include "walpost/postgres/chunk_buffer.h"

#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/postgres/sql_error.h"

namespace walpost {
namespace {

constexpr size_t kLineOverheadBytes = 48;

absl::Status ChunkError(const PGresult* result) {
  const SqlError error = SqlError::Of(result);
  // Elsewhere this means that the server has become a standby. Here the query has tried to write.
  return error.state == "25006" ? Reclassify(error.ToStatus(), Fault::kFatal)
                                : WithoutData(error.ToStatus());
}

}  // namespace

absl::Status ChunkBuffer::Start(const std::string& sql) {
  PGconn* raw = connection_.value().get();
  if (PQsendQueryParams(raw, sql.c_str(), 0, nullptr, nullptr, nullptr, nullptr, 0) != 0)
    return absl::OkStatus();
  return Outage("lost the connection to PostgreSQL: ", OneLine(PQerrorMessage(raw)));
}

absl::StatusOr<std::optional<Connection>> ChunkBuffer::Gather() {
  if (!connection_) return std::nullopt;
  PGconn* raw = connection_->get();
  PQflush(raw);
  for (bool just_read = false; held_bytes_ < most_bytes_ || lines_.size() < 2;) {
    char* bytes = nullptr;
    const int size = copying_ ? PQgetCopyData(raw, &bytes, /*async=*/1) : -1;
    if (size > 0) [[likely]] {
      CopyData& line = lines_.emplace_back();
      line.bytes.reset(bytes);
      line.size_bytes = size;
      held_bytes_ += size + kLineOverheadBytes;
      bytes_ += size + kLineOverheadBytes;
      ++rows_;
      just_read = false;
      continue;
    }
    if (size == 0 || PQisBusy(raw) != 0) {
      if (std::exchange(just_read, true)) break;
      RETURN_IF_ERROR(connection_->Consume());
      continue;
    }
    PGresult* result = PQgetResult(raw);
    const Rows owner(result);
    copying_ = PQresultStatus(result) == PGRES_COPY_OUT && size == -1;
    if (result == nullptr) {
      RETURN_IF_ERROR(connection_->Query("ROLLBACK").status());
      return std::exchange(connection_, std::nullopt);
    }
    if (!copying_ && PQresultStatus(result) != PGRES_COMMAND_OK) return ChunkError(result);
  }
  return std::nullopt;
}

void ChunkBuffer::Await(absl::Duration timeout) const {
  if (connection_) connection_->Await(timeout);
}

void ChunkBuffer::Abandon() {
  if (connection_) connection_->Cancel();
  connection_.reset();
}

CopyData ChunkBuffer::Take() {
  CopyData line = std::move(lines_.front());
  lines_.pop_front();
  held_bytes_ -= line.size_bytes + kLineOverheadBytes;
  return line;
}

}  // namespace walpost
