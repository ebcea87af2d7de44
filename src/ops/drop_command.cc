#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/ops/commands.h"
#include "walpost/ops/connector.h"
#include "walpost/ops/slot_commands.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

// A slot does not record its publication. Only a client that is streaming shows which one it reads.
constexpr char kPublicationUsersQuery[] = R"sql(
  SELECT obj_description(p.oid, 'pg_publication') AS comment, pg_has_role(p.pubowner, 'USAGE') AS owned,
    (SELECT string_agg(s.slot_name, ', ' ORDER BY s.slot_name)
     FROM pg_replication_slots s LEFT JOIN pg_stat_activity a ON a.pid = s.active_pid
     WHERE s.database = current_database() AND s.plugin = 'pgoutput' AND s.slot_name <> $2 AND
       NOT coalesce(a.query ~ '^START_REPLICATION.*publication_names.*\)' AND
                    strpos(lower(translate(substring(a.query FROM 'publication_names.*'), '"''', '')),
                           lower(translate(p.pubname, '"''', ''))) = 0, false)) AS users
  FROM pg_publication p WHERE p.pubname = $1)sql";

struct Retirement {
  bool empty() const { return !slot && !position && !publication; }
  bool Covers(const Retirement& other) const {
    return slot >= other.slot && publication >= other.publication && (position || !other.position);
  }

  bool slot = false;
  std::optional<Position> position;
  bool publication = false;
  std::vector<std::string> steps;  // What goes and what stays, in words.
};

absl::Status PlanSlotDrop(Connection& sql, const DatabaseSettings& database, Retirement& plan) {
  ASSIGN_OR_RETURN(const ServerSlots server, ReadSlots(sql, database.slot_name));
  const SlotFigures* slot = server.Find(database.slot_name);
  if (slot == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Rows current, sql.Query("SELECT current_database() AS name"));
  if (slot->database != current.Text(0, "name")) {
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

absl::Status PlanPositionDrop(Connector& connector, Retirement& plan) {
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
  ASSIGN_OR_RETURN(const Server server, connector.source->Identify());
  const std::string& topic = settings.kafka.position_topic;
  if (stored->system_id != server.system_id || stored->database != server.database ||
      stored->slot != settings.database.slot_name) {
    plan.steps.push_back(absl::StrCat("Keep the position in ", topic, ": it is for the slot ",
                                      stored->slot, " of the database ", stored->database,
                                      " with system id ", stored->system_id, "."));
    return absl::OkStatus();
  }
  plan.position = stored;
  plan.steps.push_back(absl::StrCat("Retire the position in ", topic,
                                    ", so that a later `walpost run` starts afresh."));
  return absl::OkStatus();
}

absl::Status PlanPublicationDrop(Connection& sql, const DatabaseSettings& database,
                                 Retirement& plan) {
  const std::string& name = database.publication_name;
  ASSIGN_OR_RETURN(const Rows found, sql.Query(kPublicationUsersQuery, {name, database.slot_name}));
  if (found.empty()) return absl::OkStatus();
  std::string reason;
  if (found.Text(0, "comment") != kPublicationComment) {
    reason = "walpost did not create it";
  } else if (!found.IsNull(0, "users")) {
    reason = absl::StrCat("other slots may read it (", found.Text(0, "users"), ")");
  } else if (!found.Boolean(0, "owned")) {
    reason = "this role does not own it";
  }
  plan.publication = reason.empty();
  plan.steps.push_back(plan.publication
                           ? absl::StrCat("Drop the publication ", name, ", which walpost created.")
                           : absl::StrCat("Keep the publication ", name, ": ", reason, "."));
  return absl::OkStatus();
}

absl::StatusOr<Retirement> PlanRetirement(Connector& connector) {
  if (connector.settings.outbox.polling) {
    return Retirement{.steps = {"A polling connector has no slot. To drop one that it had before, "
                                "add --set walpost.source=slot."}};
  }
  RETURN_IF_ERROR(connector.source->Connect());
  ASSIGN_OR_RETURN(Connection * sql, connector.source->Sql());
  Retirement plan;
  RETURN_IF_ERROR(PlanSlotDrop(*sql, connector.settings.database, plan));
  RETURN_IF_ERROR(PlanPositionDrop(connector, plan));
  RETURN_IF_ERROR(PlanPublicationDrop(*sql, connector.settings.database, plan));
  return plan;
}

bool AskToRetire(const std::string& name, const Clock& clock) {
  absl::PrintF("\nThis cannot be undone. To go on, type the connector's name (%s): ",
               Printable(name));
  std::fflush(stdout);
  // A blocking read would be restarted after Ctrl-C.
  pollfd input = {STDIN_FILENO, POLLIN, 0};
  while (poll(&input, 1, /*timeout=*/100) <= 0) {
    if (clock.stop_requested()) break;
  }
  std::string answer;
  const bool answered = !clock.stop_requested() && std::getline(std::cin, answer);
  if (!answered || isatty(STDIN_FILENO) == 0) absl::PrintF("\n");
  return answered && absl::StripAsciiWhitespace(answer) == name && !clock.stop_requested();
}

// The slot goes first, and only if it is still unused. If the rest fails, a relay stops at the gap
// instead of running on, and running this again finishes the job.
absl::Status Retire(Connector& connector, const Retirement& plan) {
  const DatabaseSettings& database = connector.settings.database;
  ASSIGN_OR_RETURN(Connection * sql, connector.source->Sql());
  if (plan.slot)
    RETURN_IF_ERROR(
        sql->Query("SELECT pg_drop_replication_slot($1)", {database.slot_name}).status());
  if (plan.position) {
    RETURN_IF_ERROR(Annotate(connector.sink->Write(PositionEntry(Retired(*plan.position))),
                             "the slot is gone, but the position is not retired; run this again"));
  }
  if (!plan.publication) return absl::OkStatus();
  return Annotate(
      sql->Execute("DROP PUBLICATION " + QuoteIdentifier(database.publication_name)).status(),
      "the slot is gone, but the publication is not; run this again");
}

absl::Status ConfirmAndRetire(Connector& connector, bool confirmed) {
  const std::string& name = connector.settings.name;
  ASSIGN_OR_RETURN(Retirement plan, PlanRetirement(connector));
  if (plan.empty()) absl::PrintF("There is nothing to drop.\n");
  for (const std::string& step : plan.steps) absl::PrintF("%s\n", Printable(step));
  if (plan.empty()) return absl::OkStatus();
  if (!confirmed) {
    if (!AskToRetire(name, connector.clock))
      return absl::AbortedError("not confirmed, so nothing was changed. In a script, pass --yes");
    // The question may have stood for a long time.
    ASSIGN_OR_RETURN(Retirement now, PlanRetirement(connector));
    if (!plan.Covers(now))
      return absl::AbortedError(
          "there is more to drop by now, so nothing was changed; run it again");
    plan = std::move(now);
  }
  RETURN_IF_ERROR(Retire(connector, plan));
  absl::PrintF("Done. The connector %s is retired.\n", Printable(name));
  return absl::OkStatus();
}

}  // namespace

int DropCommand(const ConfigSources& sources, bool confirmed, const Clock& clock) {
  const absl::StatusOr<std::unique_ptr<Connector>> connector = Connector::Load(sources, clock);
  if (!connector.ok()) return ExitForConfig(connector.status());
  const absl::Status status = ConfirmAndRetire(**connector, confirmed);
  std::fflush(stdout);
  return ExitFor(status);
}

}  // namespace walpost
