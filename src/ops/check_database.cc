#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/ops/checks.h"
#include "walpost/ops/polling_reports.h"
#include "walpost/postgres/failover_check.h"
#include "walpost/postgres/publication_plan.h"
#include "walpost/postgres/replica_identity.h"
#include "walpost/postgres/server_facts.h"
#include "walpost/postgres/table_reader.h"

namespace walpost {
namespace {

constexpr size_t kTablesSampled = 10;
constexpr int kRowsSampled = 50;

class DatabaseCheck {
 public:
  using enum Report::Level;

  DatabaseCheck(Connector& connector, const Doubts& doubts, Connection& sql,
                const ServerFacts& facts, Report& report)
      : connector_(connector),
        settings_(connector.settings),
        doubts_(doubts),
        sql_(sql),
        facts_(facts),
        report_(report) {}

  // Whether the server would stream to this role.
  bool Server() {
    report_.Add(kPass, "database",
                absl::StrCat("PostgreSQL ", facts_.version, " at ", sql_.address()));
    if (settings_.outbox.polling) return false;
    if (absl::StrContains(facts_.synchronous_standby_names, '*')) {
      report_.Add(kWarn, "database",
                  "synchronous_standby_names has '*', so walpost can count as a synchronous "
                  "standby; name the real standbys instead");
    }
    const absl::Status connected = connector_.source->Connect();
    if (facts_.wal_level != "logical") {
      report_.Passes("wal_level", connected);
      // One restart should fix everything, so look at the role all the same.
      report_.Passes("replication", sql_.OpenAnother(Connection::Kind::kReplication).status());
      return false;
    }
    report_.Add(kPass, "wal_level", "logical");
    if (!report_.Passes("replication", connected)) return false;
    report_.Add(
        kPass, "replication",
        absl::StrCat("the role ", facts_.role, " may replicate, and no pooler is in the way"));
    return true;
  }

  absl::Status Publication(const Inventory& today) {
    const absl::StatusOr<IdentityPlan> planned = PlanIdentities(sql_, settings_, today);
    report_.Passes("publication", planned.status());
    const IdentityPlan identities = planned.value_or(IdentityPlan{{}, today});
    for (const auto& [oid, alteration] : identities.alterations) {
      report_.Add(kPass, "table", absl::StrCat("walpost will run: ", alteration.sql));
      if (alteration.identity == 'f') full_identities_.push_back(oid);
    }
    const Inventory& inventory = identities.inventory;
    const bool only_inserts = connector_.pipeline->NeedsOnlyInserts();
    // Without all the transforms, only what is wrong even for inserts alone is sure to be.
    const std::vector<absl::Status> faults =
        FindPublicationFaults(settings_, inventory, only_inserts || doubts_.chain);
    for (const absl::Status& fault : faults) report_.Passes("publication", fault);
    if (!faults.empty() || (doubts_.chain && !only_inserts)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const PublicationPlan plan,
                     PlanPublication(settings_, inventory, only_inserts));
    for (const std::string& warning : plan.warnings) report_.Add(kWarn, "publication", warning);
    if (plan.sql.empty()) {
      report_.Add(kPass, "publication",
                  absl::StrCat(settings_.database.publication_name, " exists"));
      return absl::OkStatus();
    }
    // Adding tables is planned only where the role may.
    const bool creates = inventory.publication().oid == 0;
    const auto owned = [](const Inventory::Captured& captured) { return captured.table.owned; };
    const bool may = plan.of_all_tables
                         ? facts_.is_administrator
                         : facts_.may_create && absl::c_all_of(inventory.captured(), owned);
    if (creates && !may) {
      return absl::PermissionDeniedError(
          absl::StrCat("this role may not create it. ", plan.Instruction()));
    }
    report_.Add(kPass, "publication", absl::StrCat("walpost will run: ", plan.sql));
    if (creates && !plan.of_all_tables &&
        settings_.database.publication_mode == PublicationMode::kUnset) {
      report_.Add(
          kNote, "difference",
          "Publication: only the captured tables are published, where Debezium publishes all");
    }
    return absl::OkStatus();
  }

  absl::Status Tables(const Inventory& inventory, DatabaseSample& sample) {
    for (const Inventory::Captured& captured : inventory.captured()) {
      const std::string& name = captured.table.QualifiedName();
      ASSIGN_OR_RETURN(Table table, ReadTable(sql_, captured));
      if (absl::c_linear_search(full_identities_, table.oid)) {
        table.replica_identity = 'f';
        for (Column& column : table.columns) column.in_replica_identity = true;
      }
      if (doubts_.records) {
        sample.tables.push_back(std::move(table));
        continue;
      }
      WarnIfKeyless(table);
      if (!report_.Passes("table", Annotate(connector_.pipeline->CheckTable(table), name))) {
        sample.unsuitable_tables.push_back(std::move(table));
        continue;
      }
      report_.Add(kPass, "table",
                  absl::StrCat(name, " suits the config", doubts_.chain ? " so far" : ""));
      if (!doubts_.chain) CheckLargeValues(connector_, captured.table, table, report_);
      if (captured.table.partitioned) NotePartitions(inventory, captured);
      if (captured.table.inherited) {
        report_.Add(
            kWarn, "table",
            absl::StrCat(
                "other tables inherit from ", name,
                ". Their rows are not its own, and are sent only if the config captures them too"));
      }
      if (captured.reported != captured.table.table_name()) {
        report_.Add(kWarn, "table",
                    absl::StrCat(name, " is sent as ", captured.reported.QualifiedName(),
                                 ", which it was renamed from; put its new name into the config"));
      }
      if (sample.tables.size() < kTablesSampled)
        sample.newest_rows.push_back(Sample(captured, table));
      sample.tables.push_back(std::move(table));
    }
    if (sample.tables.size() > kTablesSampled && !doubts_.records) {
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
    for (const absl::Status& rights : FindSnapshotFaults(inventory, settings_, facts_.role))
      report_.Add(slot ? kWarn : kFail, "snapshot", rights.message());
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

  // Each table's own fault would have the reader mend tables that were never meant.
  void BlameMissingList(const Inventory& inventory, const DatabaseSample& sample) {
    const NameFilter& list = settings_.capture.tables;
    const size_t captured = inventory.captured().size();
    if (sample.unsuitable_tables.empty() || captured < 2 || !list.include.empty()) return;
    std::vector<std::string> suitable;
    for (const Table& table : sample.tables) {
      if (suitable.size() < kTablesSampled) suitable.push_back(table.QualifiedName());
    }
    report_.Add(kFail, "config",
                absl::StrCat("`table.include.list` is missing, so ", captured,
                             " tables are captured, of which the config does not suit ",
                             sample.unsuitable_tables.size(), "; list those that you want",
                             suitable.empty() ? "" : ", such as ", absl::StrJoin(suitable, ",")));
  }

 private:
  void WarnIfKeyless(const Table& table) {
    if (!table.key.empty() || doubts_.chain || HasTransform(settings_.options, "ValueToKey") ||
        HasTransform(settings_.options, "EventRouter")) {
      return;
    }
    const std::unique_ptr<Plan> plan = connector_.pipeline->Compile(table);
    if (!plan->key_cells.empty() || plan->carries_signals) return;
    report_.Add(kWarn, "table",
                absl::StrCat(table.QualifiedName(),
                             " has no primary key, so its records have no key, and the changes of "
                             "one row keep no order across partitions. Give it one, or name its "
                             "key in `message.key.columns`"));
  }

  void NotePartitions(const Inventory& inventory, const Inventory::Captured& parent) {
    const std::string& name = parent.table.QualifiedName();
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
                absl::StrCat(captured.table.QualifiedName(), " has no row to preview",
                             rows.ok() ? "" : ": ", rows.status().message()));
    return {};
  }

  void AddSlot(const std::optional<Slot>& slot) {
    const std::string& name = settings_.database.slot_name;
    const int64_t max_slots = facts_.max_slots;
    if (slot) {
      report_.Add(kPass, "slot",
                  absl::StrCat(name, " is at ", slot->confirmed.ToString(),
                               slot->holder_pid != 0
                                   ? absl::StrCat(", in use by server process ", slot->holder_pid)
                                   : ", not in use"));
    } else if (facts_.slots < max_slots) {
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
  const Doubts& doubts_;
  Connection& sql_;
  const ServerFacts& facts_;
  Report& report_;
  std::vector<uint32_t> full_identities_;  // The tables that walpost will give that identity.
};

}  // namespace

absl::Status CheckDatabase(Connector& connector, const Doubts& doubts,
                           const FormerNames& former_names, Report& report,
                           DatabaseSample& sample) {
  ASSIGN_OR_RETURN(Connection sql,
                   Connection::OpenPrimary(connector.settings.database, connector.clock));
  ASSIGN_OR_RETURN(const ServerFacts facts, ServerFacts::Read(sql));
  DatabaseCheck check(connector, doubts, sql, facts, report);
  const bool can_stream = check.Server();
  if (doubts.capture) return absl::OkStatus();
  const Settings& settings = connector.settings;
  ASSIGN_OR_RETURN(const Inventory inventory, ReadInventory(sql, settings, former_names));
  CheckTableLists(settings, inventory, report);
  if (!settings.outbox.polling) report.Passes("publication", check.Publication(inventory));
  RETURN_IF_ERROR(check.Tables(inventory, sample));
  check.BlameMissingList(inventory, sample);
  CheckColumnLists(settings, sample, report);
  if (settings.outbox.polling) {
    const bool topic_is_known = connector.sink != nullptr && !doubts.own_topics;
    return topic_is_known && !doubts.records ? CheckPolledTables(connector, report)
                                             : absl::OkStatus();
  }
  if (doubts.slot) return absl::OkStatus();
  sample.can_stream =
      report.Passes("slot", check.SlotAndFailover(inventory, can_stream)) && can_stream;
  return absl::OkStatus();
}

}  // namespace walpost
