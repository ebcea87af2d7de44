#include "walpost/feed/startup_state.h"

#include <algorithm>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/fault.h"
#include "walpost/base/printed_commands.h"
#include "walpost/base/status.h"
#include "walpost/config/debezium_offset.h"
#include "walpost/config/text_file.h"
#include "walpost/feed/signal_effects.h"
#include "walpost/feed/snapshot_plan.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

absl::StatusOr<std::optional<DebeziumOffset>> FindDebeziumOffset(const Settings& settings,
                                                                 JournalStore& journal) {
  const DebeziumOffsetSettings& store = settings.debezium_offsets;
  if (store.topic.empty()) {
    return store.file.empty() ? std::optional<DebeziumOffset>() : ReadDebeziumOffsetFile(settings);
  }
  std::map<std::string, std::string> offsets;
  const absl::Status status =
      journal.Read(store.topic, /*tail=*/0, [&](absl::string_view key, NullableBytes value) {
        if (!IsDebeziumOffsetKey(key, settings)) return absl::OkStatus();
        if (value) {
          offsets[std::string(key)] = std::string(*value);
        } else {
          offsets.erase(std::string(key));
        }
        return absl::OkStatus();
      });
  if (!absl::IsNotFound(status)) RETURN_IF_ERROR(Annotate(status, "cannot read Debezium's offset"));
  if (offsets.size() != 1) return std::nullopt;
  return ParseDebeziumOffset(offsets.begin()->second);
}

absl::StatusOr<bool> HasRowsToSnapshot(const Settings& settings, Database& database,
                                       const Inventory& inventory,
                                       const std::vector<uint32_t>& oids) {
  const absl::Cleanup release = [&] { database.snapshots().Release(); };
  for (const uint32_t oid : oids) {
    const Inventory::Captured& captured = *inventory.FindCaptured(oid);
    absl::StatusOr<bool> has_rows = database.snapshots().HasRows(
        inventory, captured, RowsOf(settings, {}, captured, /*polled=*/false));
    if (Classify(has_rows.status()) == Fault::kNoAnswer)
      return Outage("waiting for ", has_rows.status().message());
    if (!has_rows.ok() || *has_rows) return has_rows;
  }
  return false;
}

// Debezium takes no snapshot of a table that is added to its config either, but says nothing.
void FindNeverSent(const Settings& settings, Database& database, CatalogKeeper& keeper,
                   StartupState& state) {
  const Inventory& inventory = keeper.inventory();
  std::vector<uint32_t>& oids = state.position.snapshots.never_sent;
  std::erase_if(oids, [&](uint32_t oid) { return inventory.FindCaptured(oid) == nullptr; });
  if (settings.snapshot.mode != SnapshotMode::kInitial || state.position.snapshot_due ||
      keeper.catalog().header().oid == 0) {
    return;
  }
  for (const uint32_t oid : ChooseTables(settings, inventory, {})) {
    const Inventory::Captured& captured = *inventory.FindCaptured(oid);
    const KnownTable* known = keeper.catalog().Find(oid);
    const bool is_new = known != nullptr && known->coverage == Coverage::kExempt &&
                        (captured.published || captured.addable);
    if (is_new && !absl::c_linear_search(oids, oid) &&
        HasRowsToSnapshot(settings, database, inventory, {oid}).value_or(true)) {
      oids.push_back(oid);
    }
    if (absl::c_linear_search(oids, oid))
      state.never_sent.push_back(captured.table.QualifiedName());
  }
}

void FollowOffset(const Slot& slot, const DebeziumOffset& offset, const Inventory& inventory,
                  StartupState& state) {
  state.start = StartupState::Start::kTakeover;
  state.position = TakenOver(state.position, std::max(slot.confirmed, offset.commit_lsn),
                             offset.snapshot_finished);
  for (SnapshotJob& job : JobsOfTakeover(offset, inventory))
    state.position.snapshots.jobs.push_back(std::move(job));
  if (offset.commit_lsn <= state.server.wal_end) return;
  state.gap = Gap{Gap::Kind::kRestore,
                  absl::StrCat("the database was restored: Debezium's offset ",
                               offset.commit_lsn.ToString(), " is beyond the end of its WAL"),
                  "Resuming from that offset would skip new events"};
}

// A connector that has no position yet: new, or Debezium's until now.
absl::Status PlanFirstStart(const Settings& settings, const Clock& clock, Database& database,
                            JournalStore& journal, const Inventory& inventory,
                            StartupState& state) {
  Position& position = state.position;
  position = FirstPosition(state.journal.position, settings.database.slot_name,
                           settings.snapshot.mode != SnapshotMode::kNoData, clock.WallTimeUs());
  std::optional<DebeziumOffset> offset;
  if (!state.journal.position) {
    ASSIGN_OR_RETURN(offset, FindDebeziumOffset(settings, journal));
  }
  const std::string name = absl::StrCat("the replication slot \"", position.slot, "\"");
  if (!state.slot) {
    if (!offset || !offset->snapshot_finished || settings.database.drop_slot_on_stop)
      return absl::OkStatus();
    state.gap = Gap{
        Gap::Kind::kSlotMissing,
        absl::StrCat("Debezium has an offset for this connector, but ", name, " is missing"),
        absl::StrCat("Events committed since ", offset->commit_lsn.ToString(), " may be missing")};
    return absl::OkStatus();
  }
  state.start = StartupState::Start::kTakeover;
  position = TakenOver(position, state.slot->confirmed, /*snapshot_finished=*/false);
  state.gap = FindSlotGap(position, state.slot);
  if (state.gap) return absl::OkStatus();
  if (offset) {
    FollowOffset(*state.slot, *offset, inventory, state);
  } else if (settings.snapshot.mode == SnapshotMode::kInitial && !position.polled) {
    ASSIGN_OR_RETURN(const bool has_rows, HasRowsToSnapshot(settings, database, inventory,
                                                            ChooseTables(settings, inventory, {})));
    position = SnapshotWaived(position);
    if (!has_rows) return absl::OkStatus();
    state.gap = Gap{
        Gap::Kind::kTakeover,
        absl::StrCat(
            name, " exists, but no stored position says whether its first snapshot was finished"),
        "If it was, a snapshot would send old events again; if not, they would be missing. Pass "
        "--worker with Connect's "
        "worker file to use Debezium's offset, or choose: `walpost recover --accept-gap` (or "
        "snapshot.mode=no_data) "
        "streams on from the slot, and `walpost recover --snapshot` sends the table's rows first"};
  }
  return absl::OkStatus();
}

absl::Status PlanResumption(const Settings& settings, JournalStore& journal,
                            const Inventory& inventory, StartupState& state) {
  state.start = StartupState::Start::kResume;
  Position& position = state.position;
  if (position.slot != settings.database.slot_name) {
    state.gap = Gap{Gap::Kind::kOtherDatabase,
                    absl::StrCat("the stored position is for the slot \"", position.slot, "\""),
                    "Events that it still holds may be missing. If these are two connectors, give "
                    "each its own walpost.position.topic"};
  }
  if (!state.gap) state.gap = FindServerGap(position, state.server);
  if (!state.gap) state.gap = FindSlotGap(position, state.slot);
  if (state.gap && state.gap->kind == Gap::Kind::kSlotAhead && state.slot) {
    // Debezium may have had the slot in between. Then its offset accounts for the distance.
    ASSIGN_OR_RETURN(const std::optional<DebeziumOffset> offset,
                     FindDebeziumOffset(settings, journal));
    if (offset && offset->commit_lsn >= state.slot->confirmed) {
      state.gap.reset();
      FollowOffset(*state.slot, *offset, inventory, state);
    }
  }
  // The last run ended between creating the slot and storing its position.
  if (!position.cursor.lsn && state.slot)
    position = TakenOver(position, state.slot->confirmed, /*snapshot_finished=*/false);
  return absl::OkStatus();
}

// Only a catalog of this very database and slot says anything about the slot's backlog.
bool StartsAfresh(const StartupState& state) {
  const std::optional<Position>& stored = state.journal.position;
  return !stored || !IsResumable(stored) || (!stored->cursor.lsn && !state.slot) ||
         stored->system_id != state.server.system_id || stored->database != state.server.database;
}

std::optional<Gap> FindCatalogGap(const StartupState& state, CatalogKeeper& keeper) {
  const Position& position = state.position;
  if (!position.cursor.lsn) return std::nullopt;
  if (position.catalog_digest != 0 && keeper.catalog().header().oid == 0) {
    return Gap{
        Gap::Kind::kLeftPublication,
        "the position topic has lost what walpost knew of the tables; its cleanup.policy must "
        "be compact",
        "Events of a table that has left the publication or was renamed may be missing"};
  }
  std::optional<Gap> found = keeper.RunAudit(position.cursor.lsn).gap;
  const std::optional<GapNote>& note = state.journal.gap;
  if (!note || !note->binding || note->generation != position.generation) return found;
  const Gap noted = GapOf(*note, position);
  if (!found) return noted;
  if (!found->tables.empty()) found->tables.Add(noted.tables);
  if (noted.tables.empty()) found->tables = {};
  return found;
}

}  // namespace

absl::StatusOr<StartupState> ReadStartupState(const Settings& settings, const Clock& clock,
                                              Database& database, JournalStore& journal,
                                              CatalogKeeper& keeper,
                                              const std::optional<Position>& remembered) {
  // The slot trails the position, which trails the WAL. Read in that order, a relay that moves on
  // in between cannot look like a gap.
  StartupState state;
  ASSIGN_OR_RETURN(state.slot, database.slot().Find());
  ASSIGN_OR_RETURN(state.journal, ReadJournal(settings, journal));
  if (!state.slot) {
    ASSIGN_OR_RETURN(const std::optional<Slot> late, database.slot().Find());
    if (late) return Outage("another relay has just created the slot");
  }
  ASSIGN_OR_RETURN(state.server, database.Identify());
  const bool topic_was_lost = remembered && !state.journal.position;
  if (topic_was_lost) {
    keeper.catalog().MarkAllChanged();
    RETURN_IF_ERROR(keeper.Look());
  } else {
    RETURN_IF_ERROR(keeper.Load(journal, state.journal.position, StartsAfresh(state)));
  }
  state.config = keeper.catalog().header().config;
  state.has_publication = keeper.inventory().publication().oid != 0;
  for (const Inventory::Captured& captured : keeper.inventory().captured()) {
    if (!captured.published) state.unpublished.push_back(captured.table.QualifiedName());
  }
  if (!settings.snapshot.tables.include.empty()) {
    TableSet& chosen = state.chosen_for_snapshot.emplace();
    for (const uint32_t oid : ChooseTables(settings, keeper.inventory(), {})) {
      chosen.oids.push_back(oid);
      chosen.names.push_back(keeper.inventory().FindCaptured(oid)->reported.QualifiedName());
    }
  }
  if (const std::optional<Position>& stored = topic_was_lost ? remembered : state.journal.position;
      stored && IsResumable(stored)) {
    state.position = *stored;
    RETURN_IF_ERROR(PlanResumption(settings, journal, keeper.inventory(), state));
    if (!state.gap) state.gap = FindCatalogGap(state, keeper);
    if (!state.gap) FindNeverSent(settings, database, keeper, state);
  } else {
    RETURN_IF_ERROR(PlanFirstStart(settings, clock, database, journal, keeper.inventory(), state));
  }
  if (!state.gap && state.slot && !state.has_publication) {
    state.gap = Gap{
        Gap::Kind::kSlotUnreadable,
        absl::StrCat("the replication slot \"", state.position.slot,
                     "\" exists, but the publication \"", settings.database.publication_name,
                     "\" does not"),
        "Check publication.name. A publication created now would come too late for the events that "
        "the slot holds"};
  }
  return state;
}

std::string DescribeNeverSent(const std::vector<std::string>& tables) {
  std::vector<std::string> words(tables.size());
  absl::c_transform(tables, words.begin(), [](const std::string& name) { return ShellWord(name); });
  return absl::StrCat("the rows that ", AsProse(absl::StrJoin(tables, " and ")),
                      " had before the config came to capture ", tables.size() == 1 ? "it" : "them",
                      " are not sent, as only a first start takes a snapshot. To send them, run "
                      "`walpost backfill CONNECTOR ",
                      absl::StrJoin(words, " "), " --yes`");
}

absl::Status NoteGap(JournalStore& journal, const Position& position, const GapNote& note) {
  // Without the note the gap could not be recovered from, so find it again rather than stop.
  if (const absl::Status written = journal.Write(GapEntry(note)); !written.ok())
    return Outage(note.cause, "; ", written.message());
  return WithTimes(GapOf(note, position), position).ToStatus();
}

absl::Status NoteGap(JournalStore& journal, const Position& position, const absl::Status& status,
                     bool unreadable) {
  if (Classify(status) != Fault::kGap) return status;
  return NoteGap(journal, position,
                 {position.generation, unreadable, std::string(status.message())});
}

absl::Status CheckStream(WalStream& stream, JournalStore& journal, const Position& position) {
  return NoteGap(journal, position, stream.Check(), /*unreadable=*/true);
}

}  // namespace walpost
