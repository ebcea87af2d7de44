#include "walpost/postgres/replication_stream.h"

#include <poll.h>

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/pgoutput/decoder.h"

namespace walpost {
namespace {

// How long a frozen or cut-off relay keeps the slot from its standby, unless the server's is
// shorter. The server's log lines are asked for to learn the consistent point.
constexpr char kSenderSettings[] = R"sql(
  SELECT least(nullif(setting::int, 0), 15000) AS milliseconds, pg_backend_pid() AS pid,
         set_config(name, least(nullif(setting::int, 0), 15000)::text, false),
         set_config('client_min_messages', 'log', false)
  FROM pg_settings WHERE name = 'wal_sender_timeout')sql";

constexpr absl::Duration kLongestStatusInterval = absl::Seconds(1);
constexpr int kUpdatesPerPing = 10;
// A last resort, for a path that drops one direction only. A server can be silent for a long time
// inside a huge transaction, and the catalog connection notices every other failure much sooner.
constexpr absl::Duration kLongestSilence = absl::Minutes(5);

// The server sends each message with a system call of its own. Waking for each slows the server
// down and costs us several times the CPU, so after a small read we let some more gather.
constexpr size_t kSmallReadBytes = 8000;
constexpr absl::Duration kCoalescingPause = absl::Microseconds(300);

absl::Status PublicationTooNew() {
  return absl::DataLossError(
      "the slot holds WAL from a time when the publication did not exist: it was created after the "
      "slot, or dropped");
}

}  // namespace

absl::StatusOr<std::string> UseServerEncoding(Connection& connection, const std::string& name) {
  const std::string encoding = connection.server_encoding();
  if (encoding == "UTF8") return name;
  RETURN_IF_ERROR(connection.Query("SET client_encoding = " + QuoteLiteral(encoding)).status());
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(absl::StrCat("SELECT convert_from('\\x",
                                                                  absl::BytesToHexString(name),
                                                                  "', 'UTF8') AS name")));
  return rows.Text(0, "name");
}

// Messages are always asked for, so that a change's number within its transaction does not depend
// on the config. Protocol 1 sends committed transactions only.
Properties PgoutputOptions(const std::string& publication) {
  return {{"proto_version", "1"},
          {"messages", "true"},
          {"publication_names", QuoteIdentifier(publication)}};
}

ReplicationStream::ReplicationStream(Connection connection, const Clock& clock)
    : clock_(clock), socket_(PQsocket(connection.get())), connection_(std::move(connection)) {
  PQsetNoticeReceiver(connection_.get(), OnNotice, this);
}

ReplicationStream::~ReplicationStream() { StopStatusUpdates(); }

absl::StatusOr<std::unique_ptr<ReplicationStream>> ReplicationStream::Start(
    Connection connection, const DatabaseSettings& settings, const Clock& clock, Lsn from) {
  ASSIGN_OR_RETURN(const Rows timeout, connection.Query(kSenderSettings));
  ASSIGN_OR_RETURN(const std::string publication,
                   UseServerEncoding(connection, settings.publication_name));
  std::unique_ptr<ReplicationStream> stream(new ReplicationStream(std::move(connection), clock));
  stream->server_pid_ = static_cast<int>(timeout.Integer(0, "pid"));
  const auto option = [](std::string* out, const auto& each) {
    absl::StrAppend(out, each.first, " ", QuoteLiteral(each.second));
  };
  const absl::Status started =
      stream->connection_
          .Query(absl::StrCat("START_REPLICATION SLOT ", QuoteIdentifier(settings.slot_name),
                              " LOGICAL ", from.ToString(), " (",
                              absl::StrJoin(PgoutputOptions(publication), ", ", option), ")"))
          .status();
  // A slot that was dropped or invalidated just now is explained by the next session's start.
  if (absl::IsUnknown(started)) return absl::UnavailableError(started.message());
  RETURN_IF_ERROR(started);
  const absl::Duration interval =
      std::min(kLongestStatusInterval, absl::Milliseconds(timeout.Integer(0, "milliseconds")) / 4);
  stream->status_thread_ =
      std::thread(&ReplicationStream::SendStatusUpdates, stream.get(), interval);
  return stream;
}

void ReplicationStream::OnNotice(void* self, const PGresult* notice) {
  auto& stream = *static_cast<ReplicationStream*>(self);
  const auto field = [&](int code) {
    return absl::NullSafeStringView(PQresultErrorField(notice, code));
  };
  // PostgreSQL 18 only warns, and then skips the changes. The function's name is not translated.
  if (field(PG_DIAG_SOURCE_FUNCTION) == "LoadPublications") {
    stream.failure_.Update(PublicationTooNew());
  } else if (field(PG_DIAG_SEVERITY_NONLOCALIZED) != "WARNING") {
    stream.consistent_point_.Note(field(PG_DIAG_SOURCE_FUNCTION), field(PG_DIAG_MESSAGE_PRIMARY),
                                  field(PG_DIAG_MESSAGE_DETAIL));
  } else if (field(PG_DIAG_MESSAGE_PRIMARY) != stream.last_notice_) {
    stream.last_notice_ = std::string(field(PG_DIAG_MESSAGE_PRIMARY));
    LogWarning("PostgreSQL: ", stream.last_notice_);
  }
}

absl::StatusOr<bool> ReplicationStream::Prefetch(bool consume) {
  const std::lock_guard lock(mutex_);
  if (!next_.bytes && failure_.ok()) {
    // What has arrived comes first, even if the connection has ended behind it.
    const absl::Status read = consume ? connection_.Consume() : absl::OkStatus();
    const absl::StatusOr<Connection::Copy> copy = connection_.TakeCopyData(next_);
    if (!copy.ok()) {
      const std::string state = SqlStateOf(copy.status());
      failure_.Update(state == "42704"   ? PublicationTooNew()
                      : state == "55000" ? absl::UnavailableError(copy.status().message())
                                         : copy.status());
    } else if (*copy == Connection::Copy::kEnded) {
      failure_.Update(absl::UnavailableError("PostgreSQL has ended the stream"));
    } else if (*copy == Connection::Copy::kPending) {
      failure_.Update(read);
    }
  }
  RETURN_IF_ERROR(failure_);
  return next_.bytes != nullptr;
}

absl::StatusOr<bool> ReplicationStream::Take(CopyData& frame) {
  ASSIGN_OR_RETURN(const bool arrived, Prefetch(/*consume=*/false));
  if (arrived) {
    frame = std::exchange(next_, {});
    bytes_since_read_ += frame.size_bytes;
  }
  return arrived;
}

absl::StatusOr<bool> ReplicationStream::Receive(absl::Duration timeout, bool coalesce) {
  const size_t last_read_bytes = std::exchange(bytes_since_read_, 0);
  if (coalesce && last_read_bytes > 0 && last_read_bytes < kSmallReadBytes)
    clock_.Sleep(kCoalescingPause);
  if (timeout > absl::ZeroDuration() && !next_.bytes) {
    pollfd socket = {socket_, POLLIN, 0};
    silence_ = poll(&socket, 1, static_cast<int>(absl::ToInt64Milliseconds(timeout))) == 0
                   ? silence_ + timeout
                   : absl::ZeroDuration();
    if (silence_ > kLongestSilence)
      return absl::UnavailableError("the replication stream has gone silent");
  }
  const absl::StatusOr<bool> arrived = Prefetch(/*consume=*/true);
  // A failure shows at the next Take(), so that there is one place for it to come from.
  return !arrived.ok() || *arrived;
}

ConsistentPoint ReplicationStream::consistent_point() {
  const std::lock_guard lock(mutex_);
  return consistent_point_;
}

void ReplicationStream::Acknowledge(Lsn lsn) {
  const std::lock_guard lock(mutex_);
  acknowledged_ = lsn;
  SendStatus(lsn, lsn, /*request_reply=*/false);
}

void ReplicationStream::Reply(Lsn received) {
  const std::lock_guard lock(mutex_);
  SendStatus(received, Lsn{}, /*request_reply=*/false);
}

void ReplicationStream::SendStatus(Lsn received, Lsn flushed, bool request_reply) {
  // A failure to write shows when reading.
  const std::string status =
      pgoutput::EncodeStatusUpdate(received, flushed, clock_.WallTimeUs(), request_reply);
  if (PQputCopyData(connection_.get(), status.data(), static_cast<int>(status.size())) > 0)
    PQflush(connection_.get());
}

void ReplicationStream::SendStatusUpdates(absl::Duration interval) {
  std::unique_lock lock(mutex_);
  for (int64_t updates = 1;
       !closed_.wait_for(lock, absl::ToChronoMicroseconds(interval), [&] { return closing_; });
       ++updates) {
    if (failure_.ok()) SendStatus(acknowledged_, acknowledged_, updates % kUpdatesPerPing == 0);
  }
}

void ReplicationStream::StopStatusUpdates() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  closed_.notify_one();
  if (status_thread_.joinable()) status_thread_.join();
}

absl::Status ReplicationStream::Finish() {
  StopStatusUpdates();
  if (PQputCopyEnd(connection_.get(), nullptr) > 0) PQflush(connection_.get());
  // The server notices only when its output backs up or a transaction ends.
  CopyData discarded;
  for (const absl::Time deadline = clock_.Now() + absl::Seconds(1); clock_.Now() < deadline;) {
    ASSIGN_OR_RETURN(const bool arrived, Take(discarded));
    if (!arrived) RETURN_IF_ERROR(Receive(absl::Milliseconds(50), /*coalesce=*/false).status());
  }
  return absl::OkStatus();
}

}  // namespace walpost
