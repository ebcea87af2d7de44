#include "walpost/postgres/acknowledged_rows.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/backoff.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr absl::Duration kWaitForRelay = absl::Seconds(3);
constexpr absl::Duration kWaitForProgress = absl::Seconds(20);
constexpr absl::Duration kLongestCatchUp = absl::Minutes(5);
constexpr absl::Duration kWaitForFlush = absl::Seconds(10);
constexpr uint64_t kLongestPeekBytes = 256 << 20;

// The rows from before the oldest transaction with an awaited change that the slot still holds.
// It reads a temporary copy of the slot, which leaves the slot itself free for a relay.
absl::StatusOr<SentRowsPredicate> PeekIntoSlot(const Connection& catalog,
                                               const DatabaseSettings& settings, Lsn until,
                                               Awaited awaited) {
  // The copy goes with this connection.
  ASSIGN_OR_RETURN(Connection sql, catalog.OpenAnother(Connection::Kind::kSql));
  const std::string copy = QuoteLiteral(absl::StrCat("walpost_peek_", PQbackendPID(sql.get())));
  RETURN_IF_ERROR(sql.Execute(absl::StrCat("SELECT pg_copy_logical_replication_slot(",
                                           QuoteLiteral(settings.slot_name), ", ", copy, ", true)"))
                      .status());
  ASSIGN_OR_RETURN(const Rows oldest, sql.Execute(absl::StrCat(
                                          "SELECT xid FROM pg_logical_slot_peek_binary_changes(",
                                          copy, ", ", QuoteLiteral(until.ToString()),
                                          ", NULL, 'proto_version', '1', 'publication_names', ",
                                          QuoteLiteral(QuoteIdentifier(settings.publication_name)),
                                          ") WHERE chr(get_byte(data, 0)) IN ('I'",
                                          awaited == Awaited::kInserts ? "" : ", 'U', 'D', 'T'",
                                          ") ORDER BY age(xid) DESC LIMIT 1")));
  RETURN_IF_ERROR(sql.Query(absl::StrCat("SELECT pg_drop_replication_slot(", copy, ")")).status());
  if (oldest.empty()) return SentRowsPredicate{SentRowsPredicate::Kind::kAll};
  return SentRowsPredicate{SentRowsPredicate::Kind::kBeforeXid, oldest.Oid(0, "xid")};
}

}  // namespace

absl::StatusOr<SentRowsPredicate> FindAcknowledgedRows(Connection& connection,
                                                       const DatabaseSettings& settings, Lsn now,
                                                       Awaited awaited) {
  using enum SentRowsPredicate::Kind;
  const Clock& clock = connection.clock();
  Backoff backoff(clock, absl::Milliseconds(10), absl::Milliseconds(50));
  Rows slot;
  Lsn confirmed;
  absl::Time moved_at = clock.Now();
  for (const absl::Time start = clock.Now();; backoff.Sleep()) {
    if (clock.stop_requested()) return StopRequested();
    ASSIGN_OR_RETURN(slot, connection.Query("SELECT active, confirmed_flush_lsn, catalog_xmin, "
                                            "pg_current_wal_flush_lsn() AS flushed "
                                            "FROM pg_replication_slots WHERE slot_name = $1",
                                            {settings.slot_name}));
    if (slot.empty() || slot.IsNull(0, "catalog_xmin")) return SentRowsPredicate{kNone};
    if (slot.Position(0, "confirmed_flush_lsn") >= now) return SentRowsPredicate{kAll};
    const absl::Duration waited = clock.Now() - start;
    if (confirmed != slot.Position(0, "confirmed_flush_lsn")) moved_at = clock.Now();
    confirmed = slot.Position(0, "confirmed_flush_lsn");
    const bool is_overdue =
        awaited == Awaited::kInserts
            ? waited > kWaitForRelay
            : waited > kLongestCatchUp || clock.Now() - moved_at > kWaitForProgress;
    const bool flushed = slot.Position(0, "flushed") >= now;
    if (flushed ? !slot.Boolean(0, "active") || is_overdue : waited > kWaitForFlush) break;
  }
  const uint64_t lag_bytes = now.value - slot.Position(0, "confirmed_flush_lsn").value;
  if (slot.Position(0, "flushed") >= now && lag_bytes <= kLongestPeekBytes) {
    absl::StatusOr<SentRowsPredicate> peeked = PeekIntoSlot(connection, settings, now, awaited);
    if (peeked.ok()) return peeked;
    LogWarning("cannot look into the slot, so more rows count as in flight than may be: ",
               peeked.status().message());
  }
  // Every transaction before this one had ended at a position that is acknowledged.
  return SentRowsPredicate{kBeforeXid, slot.Oid(0, "catalog_xmin")};
}

}  // namespace walpost
