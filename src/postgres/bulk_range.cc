#include "walpost/postgres/bulk_range.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "walpost/base/byte_reader.h"
#include "walpost/base/fault.h"
#include "walpost/base/stable_hash.h"
#include "walpost/base/status.h"
#include "walpost/pgoutput/framing.h"
#include "walpost/postgres/replication_stream.h"

namespace walpost {
namespace {

// A result beyond work_mem goes to a temporary file, which is no slower. A slot keeps WAL and a
// statement holds back vacuum, so the server ends the session of a relay that is frozen or cut off.
constexpr char kRangeSettings[] = R"sql(
  SET work_mem = '8MB'; SET idle_session_timeout = '30s'; SET tcp_user_timeout = '30s';
  SELECT pg_backend_pid() AS pid)sql";

// Compressed values can make a result many times the size of its WAL, and only a superuser may set
// temp_file_limit. So the time to write it is limited instead.
constexpr absl::Duration kLongestDecoding = absl::Seconds(10);

// In COPY's binary format: the signature, flags and extension that come before the first row.
constexpr size_t kCopyHeaderBytes = 19;
constexpr uint16_t kCopyTrailer = 0xffff;

}  // namespace

std::string BulkRange::SlotPrefix(const DatabaseSettings& settings) {
  return absl::StrCat("walpost_bulk_", absl::Hex(StableHash(settings.slot_name)), "_");
}

BulkRange::BulkRange(Connection connection)
    : connection_(std::move(connection)), deadline_(connection_.clock().Now() + kLongestDecoding) {
  // A warning may mean that changes are left out, and the stream knows what to make of each.
  const auto on_warning = [](void* self, const PGresult* notice) {
    static_cast<BulkRange*>(self)->warning_.Update(
        Outage(absl::NullSafeStringView(PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY))));
  };
  PQsetNoticeReceiver(connection_.get(), on_warning, this);
}

absl::StatusOr<std::unique_ptr<BulkRange>> BulkRange::Start(const Connection& primary,
                                                            const DatabaseSettings& settings,
                                                            const std::string& source_slot,
                                                            Lsn from, Lsn end) {
  ASSIGN_OR_RETURN(Connection opened, primary.OpenAnother(Connection::Kind::kSql));
  std::unique_ptr<BulkRange> range(new BulkRange(std::move(opened)));
  Connection& connection = range->connection_;
  ASSIGN_OR_RETURN(const Rows process, connection.Query(kRangeSettings));
  if (process.Integer(0, "pid") != PQbackendPID(connection.get()))
    return Outage("a pooler would keep the session, and with it the temporary slot");
  range->slot_ = absl::StrCat(SlotPrefix(settings), process.Integer(0, "pid"));
  // Behind a load balancer this may be another server, where the slot has another WAL or none.
  ASSIGN_OR_RETURN(
      const Rows copy,
      connection.Query("SELECT lsn FROM pg_stat_activity, "
                       "pg_copy_logical_replication_slot($1, $2, true) WHERE pid = $3",
                       {source_slot, range->slot_, absl::StrCat(PQbackendPID(primary.get()))}));
  if (copy.empty() || copy.Position(0, "lsn") > from)
    return Outage("a new connection does not find the slot as it was");

  ASSIGN_OR_RETURN(const std::string publication,
                   UseServerEncoding(connection, settings.publication_name));
  const std::string slot = QuoteLiteral(range->slot_);
  const bool must_advance = copy.Position(0, "lsn") < from;
  std::string options;
  for (const auto& [name, value] : PgoutputOptions(publication))
    absl::StrAppend(&options, ", ", QuoteLiteral(name), ", ", QuoteLiteral(value));
  // The transaction id only makes room in front of each message for the frame's header.
  const std::string sql =
      absl::StrCat("COPY (SELECT lsn, xid, data FROM pg_logical_slot_get_binary_changes(",
                   must_advance ? absl::StrCat("(pg_replication_slot_advance(", slot, ", '",
                                               from.ToString(), "')).slot_name")
                                : slot,
                   ", '", end.ToString(), "', NULL", options, ")) TO STDOUT (FORMAT binary)");
  if (PQsendQuery(connection.get(), sql.c_str()) == 0 || PQflush(connection.get()) != 0)
    return Outage("cannot send to PostgreSQL at ", connection.address());
  return range;
}

absl::StatusOr<bool> BulkRange::IsDecoded() {
  if (decoded_) return true;
  RETURN_IF_ERROR(connection_.Consume());
  if (!copying_ && PQisBusy(connection_.get()) == 0) {
    PGresult* result = PQgetResult(connection_.get());
    const Rows owner(result);
    if (PQresultStatus(result) != PGRES_COPY_OUT) return SqlError::Of(result).ToStatus();
    copying_ = true;
  }
  if (copying_) RETURN_IF_ERROR(connection_.TakeCopyData(first_).status());
  RETURN_IF_ERROR(warning_);
  decoded_ = first_.bytes != nullptr;
  if (decoded_ || connection_.clock().Now() < deadline_) return decoded_;
  return Outage("PostgreSQL takes over ", absl::FormatDuration(kLongestDecoding),
                " to decode a range");
}

absl::StatusOr<Connection::Copy> BulkRange::Take(int64_t send_time, CopyData& data,
                                                 absl::string_view& frame) {
  const bool is_first = first_.bytes != nullptr;
  if (is_first) [[unlikely]] {
    data = std::exchange(first_, {});
  } else if (absl::StatusOr<Connection::Copy> copy = connection_.TakeCopyData(data);
             !copy.ok() || *copy != Connection::Copy::kData) {
    return copy;
  }
  ByteReader in(data.view());
  if (is_first) in.ReadBytes(kCopyHeaderBytes);
  if (in.ReadU16() == kCopyTrailer) [[unlikely]] {
    return connection_.TakeCopyData(data);
  }
  const Lsn lsn = {ByteReader(in.ReadSizedBytes()).ReadU64()};
  const size_t xid_bytes = in.ReadSizedBytes().size();
  const size_t message_bytes = in.ReadSizedBytes().size();
  const size_t frame_bytes = pgoutput::kDataHeaderBytes + message_bytes;
  if (in.overrun() || in.remaining_bytes() != 0 || xid_bytes != sizeof(uint32_t) ||
      frame_bytes > data.size_bytes) [[unlikely]] {
    return Outage("malformed row of decoded WAL");
  }
  char* header = data.bytes.get() + (data.size_bytes - frame_bytes);
  pgoutput::WriteDataHeader(header, lsn, send_time);
  frame = {header, frame_bytes};
  return Connection::Copy::kData;
}

absl::StatusOr<Lsn> BulkRange::Finish() {
  ASSIGN_OR_RETURN(
      const Rows rows,
      connection_.Query("SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = $1",
                        {slot_}));
  if (rows.empty()) return Outage("the temporary slot is gone");
  RETURN_IF_ERROR(connection_.Query("SELECT pg_drop_replication_slot($1)", {slot_}).status());
  return rows.Position(0, "confirmed_flush_lsn");
}

}  // namespace walpost
