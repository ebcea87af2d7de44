#include "walpost/ops/verify_tables.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/ops/table_repair.h"

namespace walpost {
namespace {

void NoteWhatTheConfigLeavesOut(const Settings& settings, TableVerification& found) {
  if (found.states[KeyState::kMissing] == 0) return;
  if (settings.snapshot.mode == SnapshotMode::kNoData || !settings.snapshot.selects.empty() ||
      !settings.snapshot.tables.include.empty()) {
    found.notes.emplace_back(
        "rows that `snapshot.*` left out of the first snapshot count as missing");
  }
}

}  // namespace

absl::StatusOr<TableVerification> VerifyTables(Outbox& outbox, ExpectedRecords& expected,
                                               const TableVerifyRequest& request) {
  const Settings& settings = outbox.settings();
  ASSIGN_OR_RETURN(const RowSettings rows,
                   RowSettings::Read(settings.options, settings.topic_prefix));
  const LayoutContext context = {settings, rows, *expected.pipeline, expected.row_reader,
                                 expected.topic_reader};
  std::string doubt;
  const auto await_relay = [&]() -> absl::StatusOr<SentRowsPredicate> {
    ASSIGN_OR_RETURN(const RelayProgress progress, outbox.AwaitRelay(Awaited::kAllChanges));
    doubt = progress.doubt;
    return progress.sent;
  };
  TableVerification found;
  TableComparison compared;
  TableRepair repair(outbox, context, compared);
  KeyStateCounts listed;
  const auto note = [&](const KeyFinding& finding) {
    if (listed[finding.state]++ < request.most_listed) {
      found.keys.push_back(finding);
      found.keys.back().names.clear();
    }
    return request.plans_repair ? repair.Add(finding) : absl::OkStatus();
  };
  RETURN_IF_ERROR(
      CompareTables(context, outbox.clock(), outbox.database(), outbox.scanner(),
                    {expected.Of(outbox.PlainTables()), expected.Of(request.chosen), await_relay,
                     request.with_values, request.progress, expected.Of(outbox.SignalTables())},
                    compared, note));

  for (const ComparedTable& table : compared.tables) {
    found.tables.push_back({table.table->name(), table.skipped, table.rows, table.states});
    if (!table.first_fault.empty())
      found.notes.push_back(absl::StrCat("a row is unsendable: ", table.first_fault));
  }
  found.states = compared.states();
  found.topics = std::ssize(compared.topics);
  found.records = compared.records;
  std::ranges::sort(found.keys, {}, [](const KeyFinding& key) {
    return std::tuple(key.state, key.table, key.key.size(), absl::string_view(key.key));
  });
  if (!doubt.empty()) found.notes.push_back(doubt);
  if (compared.changed_since > 0) {
    found.notes.push_back(absl::StrCat(compared.changed_since,
                                       " keys changed during the run, and were compared as they "
                                       "were when their table was read"));
  }
  NoteWhatTheConfigLeavesOut(settings, found);
  found.repair = {repair.rows(), repair.deletes()};
  if (request.repairs) {
    ASSIGN_OR_RETURN(found.repair.done, repair.Run(request.progress));
  }
  for (std::string& text : repair.Notes()) found.notes.push_back(std::move(text));
  return found;
}

}  // namespace walpost
