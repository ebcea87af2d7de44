#include "walpost/outbox/horizon.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/feed/recover.h"

namespace walpost {
namespace {

constexpr absl::Duration kWaitForRelay = absl::Seconds(3);
constexpr absl::Duration kWaitForFlush = absl::Seconds(10);
constexpr uint64_t kLongestPeekBytes = 256 << 20;

// The oldest transaction with an insert (message 'I') that the slot still holds, from a temporary
// copy of it, which leaves the slot free for a relay. Empty if there is none.
absl::StatusOr<std::string> PeekOldestInsert(const Connection& catalog,
                                             const DatabaseSettings& settings, Lsn until) {
  // The copy goes with this connection.
  ASSIGN_OR_RETURN(Connection sql, catalog.OpenAnother(Connection::Kind::kSql));
  const std::string copy = QuoteLiteral(absl::StrCat("walpost_peek_", PQbackendPID(sql.get())));
  RETURN_IF_ERROR(sql.Execute(absl::StrCat("SELECT pg_copy_logical_replication_slot(",
                                           QuoteLiteral(settings.slot_name), ", ", copy, ", true)"))
                      .status());
  ASSIGN_OR_RETURN(
      const Rows oldest,
      sql.Execute(absl::StrCat("SELECT xid FROM pg_logical_slot_peek_binary_changes(", copy, ", ",
                               QuoteLiteral(until.ToString()),
                               ", NULL, 'proto_version', '1', 'publication_names', ",
                               QuoteLiteral(QuoteIdentifier(settings.publication_name)),
                               ") WHERE get_byte(data, 0) = 73 ORDER BY age(xid) DESC LIMIT 1")));
  RETURN_IF_ERROR(sql.Query(absl::StrCat("SELECT pg_drop_replication_slot(", copy, ")")).status());
  return oldest.Text(0, "xid");
}

// A subtransaction's id is later than its parent's. A row from before the ids wrapped around may
// seem to be of the future.
std::string OlderThanSql(const std::string& xid) {
  return absl::StrCat("age(r.xmin) NOT BETWEEN 0 AND age(", QuoteLiteral(xid), "::xid)");
}

// The rows, of those visible by now, whose commit the slot has been acknowledged past.
absl::StatusOr<std::string> FindAcknowledgedRows(Outbox& outbox) {
  const Clock& clock = outbox.parts.clock;
  const DatabaseSettings& settings = outbox.parts.settings.database;
  ASSIGN_OR_RETURN(Connection * sql, outbox.source.Sql());
  ASSIGN_OR_RETURN(const Lsn now, outbox.source.MarkWal());
  Rows slot;
  for (const absl::Time start = clock.Now();; clock.Sleep(absl::Milliseconds(20))) {
    if (clock.stop_requested()) return absl::CancelledError("stop requested");
    ASSIGN_OR_RETURN(slot, sql->Query("SELECT active, confirmed_flush_lsn, catalog_xmin, "
                                      "pg_current_wal_flush_lsn() AS flushed "
                                      "FROM pg_replication_slots WHERE slot_name = $1",
                                      {settings.slot_name}));
    if (slot.IsNull(0, "catalog_xmin")) return "false";
    if (slot.Position(0, "confirmed_flush_lsn") >= now) return "true";
    const absl::Duration waited = clock.Now() - start;
    const bool flushed = slot.Position(0, "flushed") >= now;
    if (flushed ? !slot.Boolean(0, "active") || waited > kWaitForRelay : waited > kWaitForFlush)
      break;
  }
  const uint64_t lag_bytes = now.value - slot.Position(0, "confirmed_flush_lsn").value;
  if (slot.Position(0, "flushed") >= now && lag_bytes <= kLongestPeekBytes) {
    const absl::StatusOr<std::string> oldest = PeekOldestInsert(*sql, settings, now);
    if (oldest.ok()) return oldest->empty() ? "true" : OlderThanSql(*oldest);
    LogWarning("cannot look into the slot, so more rows count as in flight than may be: ",
               oldest.status().message());
  }
  // Every transaction before this one had ended at a position that is acknowledged.
  return OlderThanSql(slot.Text(0, "catalog_xmin"));
}

}  // namespace

absl::StatusOr<Horizon> Horizon::Begin(Outbox& outbox) {
  RETURN_IF_ERROR(
      outbox.sql.Query("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SELECT").status());
  if (outbox.parts.settings.outbox.polling) return Horizon{"r.published_at IS NOT NULL"};
  RETURN_IF_ERROR(outbox.source.Connect());
  Horizon horizon;
  ASSIGN_OR_RETURN(horizon.passed_sql, FindAcknowledgedRows(outbox));
  // Taken second, so that it shows whether the slot got where it is by walpost's doing.
  ASSIGN_OR_RETURN(
      const StartupState survey,
      ReadStartupState(outbox.parts.settings, outbox.parts.clock, outbox.source, outbox.sink));
  outbox.source.Disconnect();
  const std::optional<Gap> gap = OpenGap(survey);
  if (gap && gap->kind != Gap::Kind::kTakeover)
    return Horizon{"true", absl::StrCat("there is a gap: ", gap->cause)};
  horizon.has_relay = survey.slot || survey.position.polled;
  if (survey.position.unsent_until_us != 0)
    horizon.unsent_until_us = survey.position.unsent_until_us;
  if (survey.position.snapshot_pending) {
    horizon.passed_sql = survey.position.polled ? "r.published_at IS NOT NULL" : "false";
  } else if (!survey.slot) {
    horizon.passed_sql = "true";  // No relay will ever send the rows that are there now.
  }
  if (survey.start != StartupState::Start::kResume && !survey.position.polled)
    horizon.doubt = "walpost has not run this connector yet";
  for (const CapturedTable& table : survey.publication.tables) {
    if (!table.published && horizon.doubt.empty())
      horizon.doubt = absl::StrCat(table.name, " is not in the publication");
  }
  return horizon;
}

}  // namespace walpost
