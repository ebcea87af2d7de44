#include "walpost/postgres/failover_check.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr int kSlotSyncSince = 170000;

// `unheld` and `absent` are the physical slots that the stream may outrun, and that it waits for in
// vain.
constexpr char kPrimaryQuery[] = R"sql(
  WITH held AS (
    SELECT btrim(name, ' "') AS name FROM unnest(string_to_array(coalesce(
      current_setting('synchronized_standby_slots', true),
      current_setting('pg_failover_slots.standby_slot_names', true), ''), ',')) AS name)
  SELECT (SELECT count(*) FROM held) AS held,
    (SELECT string_agg(slot_name, ',') FROM pg_replication_slots
     WHERE slot_type = 'physical' AND active AND slot_name NOT IN (SELECT name FROM held)) AS unheld,
    (SELECT string_agg(name, ',') FROM held WHERE name <> '*' AND
     name NOT IN (SELECT slot_name FROM pg_replication_slots WHERE active)) AS absent)sql";

constexpr char kStandbyQuery[] = R"sql(
  SELECT pg_is_in_recovery() AS standby, current_setting('wal_level') = 'logical' AS logical,
         current_setting('hot_standby_feedback')::bool AS feedback,
         current_setting('primary_slot_name') AS physical_slot, s.*
  FROM (SELECT) AS one LEFT JOIN pg_replication_slots s ON s.slot_name = $1)sql";

void CheckPrimary(const Rows& primary, int version, const DatabaseSettings& settings,
                  const std::optional<Slot>& slot, std::vector<std::string>& risks) {
  if (version >= kSlotSyncSince && !settings.slot_failover && !(slot && slot->failover)) {
    risks.emplace_back("the slot is not a failover slot; set slot.failover=true");
  } else if (version >= kSlotSyncSince && slot && !slot->failover) {
    risks.emplace_back(
        "the slot is not a failover slot yet; it becomes one when walpost next starts");
  }
  if (primary.Integer(0, "held") == 0) {
    const std::string slots =
        primary.IsNull(0, "unheld") ? "the standbys' physical slots" : primary.Text(0, "unheld");
    risks.push_back(version >= kSlotSyncSince
                        ? absl::StrCat("the stream can get ahead of a standby, which ends in a "
                                       "fork; on the primary, set synchronized_standby_slots to ",
                                       slots)
                        : "the stream can get ahead of a standby, which ends in a fork; before "
                          "PostgreSQL 17 only the pg_failover_slots "
                          "extension holds it back, through pg_failover_slots.standby_slot_names");
  }
  if (!primary.IsNull(0, "absent")) {
    risks.push_back(absl::StrCat("the stream waits for the standby slots ",
                                 primary.Text(0, "absent"),
                                 ", which nothing uses; start those standbys or take the slots out "
                                 "of synchronized_standby_slots"));
  }
}

void CheckStandby(const Rows& standby, int version, const std::string& address, const Rows& primary,
                  std::vector<std::string>& risks) {
  const auto risk = [&](absl::string_view text) {
    risks.push_back(absl::StrCat(address, " ", text));
  };
  if (!standby.Boolean(0, "standby")) return risk("is a second primary; stop one of the two");
  if (!standby.Boolean(0, "logical")) risk("needs wal_level = logical");
  if (!standby.Boolean(0, "feedback")) risk("needs hot_standby_feedback = on");
  const std::string physical = standby.Text(0, "physical_slot");
  if (physical.empty()) {
    risk("needs primary_slot_name set to a physical slot on the primary");
  } else if (primary.Integer(0, "held") > 0 &&
             absl::StrContains(absl::StrCat(",", primary.Text(0, "unheld"), ","),
                               absl::StrCat(",", physical, ","))) {
    risk(absl::StrCat("can fall behind the stream; add ", physical,
                      " to synchronized_standby_slots on the primary"));
  }
  if (standby.IsNull(0, "slot_name")) {
    risk(version >= kSlotSyncSince ? "has no copy of the slot; set sync_replication_slots = on "
                                     "there, and a dbname in primary_conninfo"
                                   : "has no copy of the slot; let the cluster manager copy it "
                                     "(Patroni's `slots`), or use pg_failover_slots");
  } else if (standby.Text(0, "wal_status") == "lost" ||
             (standby.Has("invalidation_reason") && !standby.IsNull(0, "invalidation_reason")) ||
             (standby.Has("conflicting") && standby.Boolean(0, "conflicting"))) {
    risk("has an invalidated copy of the slot");
  } else if (standby.Boolean(0, "temporary")) {
    risk(
        "has only a temporary copy of the slot; it becomes permanent once the running relay has "
        "acknowledged newer WAL");
  }
}

}  // namespace

absl::StatusOr<FailoverReadiness> CheckFailover(Connection& primary,
                                                const DatabaseSettings& settings,
                                                const std::optional<Slot>& slot,
                                                const Clock& clock) {
  const std::vector<Properties> hosts = Connection::SplitHosts(settings);
  FailoverReadiness readiness = {.expected = hosts.size() > 1 || settings.slot_failover};
  ASSIGN_OR_RETURN(const Rows facts, primary.Query(kPrimaryQuery));
  CheckPrimary(facts, primary.server_version(), settings, slot, readiness.risks);
  if (!slot)
    readiness.risks.emplace_back("the slot does not exist yet; check again once walpost runs");
  if (hosts.size() == 1)
    readiness.risks.emplace_back(
        "no standby can be checked; list the standbys in database.hostname too");
  for (const Properties& keywords : hosts) {
    const std::string address = absl::StrCat(keywords.at("host"), ":", keywords.at("port"));
    if (address == primary.address()) continue;
    absl::StatusOr<Connection> standby =
        Connection::Open(keywords, Connection::Kind::kSql, clock, settings.login);
    const absl::StatusOr<Rows> rows =
        standby.ok() ? standby->Query(kStandbyQuery, {settings.slot_name}) : standby.status();
    if (rows.ok()) {
      CheckStandby(*rows, primary.server_version(), address, facts, readiness.risks);
      readiness.lacks_copy |= rows->IsNull(0, "slot_name") || rows->Boolean(0, "temporary");
    } else {
      readiness.risks.push_back(
          absl::StrCat(address, " cannot be checked: ", rows.status().message()));
    }
  }
  return readiness;
}

}  // namespace walpost
