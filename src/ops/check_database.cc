#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"
#include "walpost/ops/checks.h"
#include "walpost/ops/polling_reports.h"
#include "walpost/postgres/failover_check.h"
#include "walpost/postgres/publication_plan.h"
#include "walpost/postgres/table_reader.h"

namespace walpost {
namespace {

constexpr size_t kTablesSampled = 10;
constexpr int kRowsSampled = 50;

constexpr char kServerFactsQuery[] = R"sql(
  SELECT current_setting('server_version') AS version, current_user AS role,
         current_setting('wal_level') AS wal_level,
         current_setting('synchronous_standby_names') AS synchronous,
         current_setting('max_replication_slots') AS max_slots,
         (SELECT count(*) FROM pg_replication_slots) AS slots,
         has_database_privilege(current_database(), 'CREATE') AS may_create)sql";

class DatabaseCheck {
 public:
  using enum Report::Level;

  DatabaseCheck(Connector& connector, Connection& sql, const Rows& facts, Report& report)
      : connector_(connector),
        settings_(connector.settings),
        sql_(sql),
        facts_(facts),
        report_(report) {}

  // Whether the server would stream to this role.
  bool Server() {
    report_.Add(kPass, "database",
                absl::StrCat("PostgreSQL ", facts_.Text(0, "version"), " at ", sql_.address()));
    if (settings_.outbox.polling) return false;
    if (absl::StrContains(facts_.Text(0, "synchronous"), '*')) {
      report_.Add(kWarn, "database",
                  "synchronous_standby_names has '*', so walpost can count as a synchronous "
                  "standby; name the real standbys instead");
    }
    const absl::Status connected = connector_.source->Connect();
    if (facts_.Text(0, "wal_level") != "logical") {
      report_.Passes("wal_level", connected);
      // One restart should mend everything, so look at the role all the same.
      report_.Passes("replication", sql_.OpenAnother(Connection::Kind::kReplication).status());
      return false;
    }
    report_.Add(kPass, "wal_level", "logical");
    if (!report_.Passes("replication", connected)) return false;
    report_.Add(kPass, "replication",
                absl::StrCat("the role ", facts_.Text(0, "role"),
                             " may replicate, and no pooler is in the way"));
    return true;
  }

  absl::Status Publication(const Inventory& inventory) {
    ASSIGN_OR_RETURN(
        const PublicationPlan plan,
        PlanPublication(settings_, inventory, connector_.pipeline->NeedsOnlyInserts()));
    for (const std::string& warning : plan.warnings) report_.Add(kWarn, "publication", warning);
    if (plan.sql.empty()) {
      report_.Add(kPass, "publication",
                  absl::StrCat(settings_.database.publication_name, " exists"));
      return absl::OkStatus();
    }
    // Adding tables is planned only where the role may.
    const bool creates = inventory.publication().oid == 0;
    const auto owned = [](const Inventory::Captured& captured) { return captured.table.owned; };
    if (creates &&
        !(facts_.Boolean(0, "may_create") && absl::c_all_of(inventory.captured(), owned))) {
      return absl::PermissionDeniedError(
          absl::StrCat("this role may not create it. The tables' owner must run: ", plan.sql));
    }
    report_.Add(kPass, "publication", absl::StrCat("walpost will run: ", plan.sql));
    if (creates && settings_.database.publication_mode == PublicationMode::kUnset) {
      report_.Add(
          kNote, "difference",
          "Publication: only the captured tables are published, where Debezium publishes all");
    }
    return absl::OkStatus();
  }

  absl::Status Tables(const Inventory& inventory, DatabaseSample& sample) {
    for (const Inventory::Captured& captured : inventory.captured()) {
      const std::string& name = captured.state.name;
      ASSIGN_OR_RETURN(Table table, ReadTable(sql_, captured.table));
      if (!report_.Passes("table", Annotate(connector_.pipeline->CheckTable(table), name))) {
        sample.unsuitable_tables.push_back(std::move(table));
        continue;
      }
      report_.Add(kPass, "table", absl::StrCat(name, " suits the config"));
      if (captured.table.partitioned) NotePartitions(inventory, captured);
      if (sample.tables.size() < kTablesSampled)
        sample.newest_rows.push_back(Sample(captured, table));
      sample.tables.push_back(std::move(table));
    }
    if (sample.tables.size() > kTablesSampled) {
      report_.Add(kNote, "rows",
                  absl::StrCat("only the first ", kTablesSampled, " tables are previewed"));
    }
    return absl::OkStatus();
  }

  absl::Status SlotAndFailover(const Inventory& inventory, bool can_stream) {
    std::optional<Slot> slot;
    if (can_stream) {
      ASSIGN_OR_RETURN(slot, connector_.source->slot().Find());
    }
    if (const std::string grants = MissingGrants(inventory, settings_, facts_.Text(0, "role"));
        !grants.empty()) {
      report_.Add(slot ? kWarn : kFail, "snapshot",
                  absl::StrCat("this role cannot read the tables. Their owner must run: ", grants));
    }
    if (!can_stream) return absl::OkStatus();
    AddSlot(slot);
    ASSIGN_OR_RETURN(const FailoverReadiness failover,
                     CheckFailover(sql_, settings_.database, slot, connector_.clock));
    if (failover.risks.empty()) {
      report_.Add(kPass, "failover", "a failover would be safe now");
      return absl::OkStatus();
    }
    const bool checkable = slot && Connection::SplitHosts(settings_.database).size() > 1;
    const Report::Level if_expected = checkable ? kFail : kWarn;
    report_.Add(failover.expected ? if_expected : kNote, "failover",
                absl::StrCat("a failover would not be safe now: ",
                             absl::StrJoin(failover.risks, ". Also, ")));
    return absl::OkStatus();
  }

 private:
  void NotePartitions(const Inventory& inventory, const Inventory::Captured& parent) {
    const std::string& name = parent.state.name;
    if (parent.leaves.empty()) {
      report_.Add(
          kNote, "difference",
          absl::StrCat("Partitioned table: a snapshot sends the rows of ", name,
                       " under its partitions' names, where Debezium sends them under both"));
    } else if (!inventory.publication().via_root &&
               !settings_.database.publish_via_partition_root.value_or(false)) {
      report_.Add(kNote, "difference",
                  absl::StrCat("Partitioned table: the changes of its partitions are captured as ",
                               name, ", where Debezium drops them"));
    }
  }

  std::vector<StoredRow> Sample(const Inventory::Captured& captured, const Table& table) {
    // On a connection of its own, which a lock on the table may cost.
    absl::StatusOr<Connection> reader = sql_.OpenAnother(Connection::Kind::kSql);
    absl::StatusOr<std::vector<StoredRow>> rows =
        reader.status().ok() ? ReadNewestRows(*reader, captured, table, kRowsSampled)
                             : reader.status();
    if (rows.ok() && !rows->empty()) return *std::move(rows);
    report_.Add(kNote, "rows",
                absl::StrCat(captured.state.name, " has no row to preview", rows.ok() ? "" : ": ",
                             rows.status().message()));
    return {};
  }

  void AddSlot(const std::optional<Slot>& slot) {
    const std::string& name = settings_.database.slot_name;
    const int64_t max_slots = facts_.Integer(0, "max_slots");
    if (slot) {
      report_.Add(kPass, "slot",
                  absl::StrCat(name, " is at ", slot->confirmed.ToString(),
                               slot->holder_pid != 0
                                   ? absl::StrCat(", in use by server process ", slot->holder_pid)
                                   : ", not in use"));
    } else if (facts_.Integer(0, "slots") < max_slots) {
      report_.Add(kPass, "slot", absl::StrCat(name, " does not exist, and there is room for it"));
    } else {
      report_.Add(kFail, "slot",
                  absl::StrCat("all ", max_slots,
                               " replication slots are taken. Drop an unused one, or an "
                               "administrator must run ALTER SYSTEM SET max_replication_slots = ",
                               max_slots + 5, "; and restart PostgreSQL"));
    }
  }

  Connector& connector_;
  const Settings& settings_;
  Connection& sql_;
  const Rows& facts_;
  Report& report_;
};

}  // namespace

absl::Status CheckDatabase(Connector& connector, Report& report, DatabaseSample& sample) {
  ASSIGN_OR_RETURN(Connection sql,
                   Connection::OpenPrimary(connector.settings.database, connector.clock));
  ASSIGN_OR_RETURN(const Rows facts, sql.Query(kServerFactsQuery));
  DatabaseCheck check(connector, sql, facts, report);
  const bool can_stream = check.Server();
  ASSIGN_OR_RETURN(const Inventory inventory, Inventory::Read(sql, connector.settings));
  if (connector.settings.outbox.polling) {
    RETURN_IF_ERROR(check.Tables(inventory, sample));
    return CheckPolledTables(connector, report);
  }
  report.Passes("publication", check.Publication(inventory));
  RETURN_IF_ERROR(check.Tables(inventory, sample));
  sample.can_stream =
      report.Passes("slot", check.SlotAndFailover(inventory, can_stream)) && can_stream;
  return absl::OkStatus();
}

}  // namespace walpost
