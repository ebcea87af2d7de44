#include "tests/simulation/operator.h"

#include "tests/simulation/instance.h"
#include "walpost/base/status.h"
#include "walpost/feed/recover.h"
#include "walpost/feed/skip.h"

namespace walpost::simulation {
namespace {

bool IsEvent(const World& world, EventRef event) {
  for (const Transaction& transaction : world.database.wal) {
    if (transaction.witness.commit_lsn != event.commit_lsn) continue;
    uint64_t changes = 0;
    for (const OutboxRow& row : transaction.rows) {
      if (row.published) changes += row.deleted_at_once ? 2 : 1;
      if (changes >= event.number) return !row.foreign;
    }
  }
  return false;
}

}  // namespace

void AnswerHold(World& world) {
  Process person(world, [](Process& /*self*/) {});
  const std::unique_ptr<Sink> sink = MakeSink(person);
  const absl::StatusOr<Journal> journal = ReadJournal(world.settings, *sink);
  const std::optional<HeldEvent> held = journal.ok() ? FindHeldEvent(*journal) : std::nullopt;
  if (!held || journal->HasConsent(*held)) return;
  if (held->table.empty()) return Skip(world.settings, *sink, held->id).IgnoreError();
  ++world.questions;
  Decide(world.settings, *sink, held->table,
         IsEvent(world, held->event) ? held->choices.front() : "")
      .IgnoreError();
}

absl::Status RecoverWithSnapshot(World& world) {
  Process person(world, [](Process& /*self*/) {});
  const std::unique_ptr<walpost::Database> database = MakeSource(person);
  const std::unique_ptr<Sink> sink = MakeSink(person);
  const std::unique_ptr<Pipeline> pipeline = Pipeline::Create(world.settings, "run").value();
  CatalogKeeper keeper(world.settings, person, database->catalog(), *pipeline);
  RETURN_IF_ERROR(database->Connect());
  ASSIGN_OR_RETURN(const StartupState state,
                   ReadStartupState(world.settings, person, *database, *sink, keeper));
  if (!OpenGap(state)) return absl::InternalError("recover sees no gap");
  return Recover(world.settings, person, *database, *sink, keeper, state, Remedy::kSnapshot)
      .status();
}

}  // namespace walpost::simulation
