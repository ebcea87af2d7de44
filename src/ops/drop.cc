#include "walpost/ops/drop.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/position/transitions.h"
#include "walpost/postgres/slot_figures.h"
#include "walpost/postgres/teardown.h"

namespace walpost {
namespace {

absl::Status PlanSlotDrop(Connection& sql, const DatabaseSettings& database,
                          const std::string& own_database, Retirement& plan) {
  ASSIGN_OR_RETURN(const ServerSlots server, ReadSlots(sql, database.slot_name));
  const SlotFigures* slot = server.Find(database.slot_name);
  if (slot == nullptr) return absl::OkStatus();
  if (slot->database != own_database) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the slot ", slot->name, " is not this connector's: it ",
        slot->is_logical() ? "belongs to the database " : "is a physical slot", slot->database));
  }
  if (slot->holder_pid != 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("the slot ", slot->name, " is in use by server process ", slot->holder_pid,
                     "; stop the relay and its standbys first"));
  }
  plan.slot = true;
  plan.steps.push_back(absl::StrCat("Drop the slot ", slot->name, " on ", server.address,
                                    ", which holds ", FormatSize(slot->retained_bytes),
                                    " of WAL. Events in the ", FormatSize(slot->lag_bytes),
                                    " that are not confirmed will never be streamed."));
  return absl::OkStatus();
}

absl::Status PlanPositionDrop(Connector& connector, const Server& server, Retirement& plan) {
  const Settings& settings = connector.settings;
  const absl::StatusOr<Journal> journal = ReadJournal(settings, *connector.sink);
  if (!journal.ok()) {
    return absl::UnavailableError(
        absl::StrCat(journal.status().message(), ". To free the WAL without Kafka, run SELECT ",
                     "pg_drop_replication_slot(", QuoteLiteral(settings.database.slot_name),
                     "); now, and this command later"));
  }
  const std::optional<Position>& stored = journal->position;
  if (!stored || stored->retired) return absl::OkStatus();
  const std::string& topic = settings.kafka.position_topic;
  if (stored->system_id != server.system_id || stored->database != server.database ||
      stored->slot != settings.database.slot_name) {
    plan.steps.push_back(absl::StrCat("Keep the position in ", topic, ": it is for the slot ",
                                      stored->slot, " of the database ", stored->database,
                                      " with system id ", stored->system_id, "."));
    return absl::OkStatus();
  }
  plan.position = stored;
  plan.steps.push_back(
      absl::StrCat("Retire the position in ", topic, ", so that a later run starts afresh."));
  return absl::OkStatus();
}

absl::Status PlanPublicationDrop(Connection& sql, const DatabaseSettings& database,
                                 Retirement& plan) {
  const std::string& name = database.publication_name;
  ASSIGN_OR_RETURN(const std::optional<PublicationUse> use, ReadPublicationUse(sql, database));
  if (!use) return absl::OkStatus();
  std::string reason;
  if (!use->made_by_walpost) {
    reason = "walpost did not create it";
  } else if (!use->other_slots.empty()) {
    reason = absl::StrCat("other slots may read it (", use->other_slots, ")");
  } else if (!use->owned) {
    reason = "this role does not own it";
  }
  plan.publication = reason.empty();
  plan.steps.push_back(plan.publication
                           ? absl::StrCat("Drop the publication ", name, ", which walpost created.")
                           : absl::StrCat("Keep the publication ", name, ": ", reason, "."));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Retirement> PlanRetirement(Connector& connector) {
  if (connector.settings.outbox.polling) {
    return Retirement{.steps = {"A polling connector has no slot. To drop one that it had before, "
                                "add --set walpost.source=slot."}};
  }
  RETURN_IF_ERROR(connector.source->Connect());
  ASSIGN_OR_RETURN(Connection * sql, connector.source->Sql());
  Retirement plan;
  ASSIGN_OR_RETURN(const Server server, connector.source->Identify());
  RETURN_IF_ERROR(PlanSlotDrop(*sql, connector.settings.database, server.database, plan));
  RETURN_IF_ERROR(PlanPositionDrop(connector, server, plan));
  RETURN_IF_ERROR(PlanPublicationDrop(*sql, connector.settings.database, plan));
  return plan;
}

absl::StatusOr<Retirement> RenewRetirement(Connector& connector, const Retirement& agreed) {
  ASSIGN_OR_RETURN(Retirement now, PlanRetirement(connector));
  if (agreed.Covers(now)) return now;
  return absl::AbortedError("there is more to drop by now, so nothing was changed; run it again");
}

// The slot goes first, and only if it is still unused. If the rest fails, a relay stops at the gap
// instead of running on, and running this again finishes the job.
absl::Status Retire(Connector& connector, const Retirement& plan) {
  const DatabaseSettings& database = connector.settings.database;
  ASSIGN_OR_RETURN(Connection * sql, connector.source->Sql());
  if (plan.slot) RETURN_IF_ERROR(DropUnusedSlot(*sql, database.slot_name));
  if (plan.position) {
    // A later run is not paused, but a relay that is paused now must not resume and make a slot.
    const JournalEntry entries[] = {PauseEntry({.stopped = true}),
                                    PositionEntry(Retired(*plan.position))};
    RETURN_IF_ERROR(Annotate(connector.sink->WriteAll(entries),
                             "the slot is gone, but the position is not retired; run this again"));
  }
  if (!plan.publication) return absl::OkStatus();
  return Annotate(DropPublication(*sql, database.publication_name),
                  "the slot is gone, but the publication is not; run this again");
}

}  // namespace walpost
