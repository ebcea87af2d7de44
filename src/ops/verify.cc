#include "walpost/ops/verify.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/ops/guarded_replay.h"
#include "walpost/ops/record_digest.h"
#include "walpost/ops/row_batches.h"
#include "walpost/transform/chain.h"

namespace walpost {
namespace {

// The first of RowState's values.
constexpr RowState kListedStates[] = {RowState::kMissing, RowState::kAltered, RowState::kDuplicated,
                                      RowState::kDeadLettered};

// The listed events that are altered, with what their records should be.
struct AlteredEvents {
  struct Expected {
    size_t event = 0;
    RecordTexts texts;
  };

  std::map<std::string, std::map<uint64_t, Expected>> by_topic_and_id;
  size_t size_bytes = 0;
};

absl::Status NoteAltered(const EncodedRecord& record, size_t event, RecordReader& reader,
                         AlteredEvents& altered) {
  constexpr size_t kMostAlteredBytes = 16 << 20;
  if (altered.size_bytes > kMostAlteredBytes) return absl::OkStatus();
  altered.size_bytes += WireBytes(record);
  ASSIGN_OR_RETURN(RecordTexts texts, TextsOf(record, reader));
  altered.by_topic_and_id[std::string(record.topic)][RecordDigest::IdOf(record).value_or(0)] = {
      event, std::move(texts)};
  return absl::OkStatus();
}

// Only hashes were kept of the records, so their topics are read again.
absl::Status FindWhatDiffers(Outbox& outbox, RecordReader& reader, const AlteredEvents& altered,
                             bool with_values, Verification& verification) {
  for (const auto& entry : altered.by_topic_and_id) {
    const auto compare = [&](const EncodedRecord& record) -> absl::Status {
      const auto found = entry.second.find(RecordDigest::IdOf(record).value_or(1));
      if (found == entry.second.end()) return absl::OkStatus();
      std::vector<Difference>& differences = verification.events[found->second.event].differences;
      ASSIGN_OR_RETURN(const RecordTexts texts, TextsOf(record, reader));
      if (differences.empty())
        differences = DiffRecords(found->second.texts, texts, with_values, reader);
      return absl::OkStatus();
    };
    const ScanWindow window = {verification.result.read_since_ms[entry.first]};
    RETURN_IF_ERROR(outbox.scanner().Scan(entry.first, window, compare).status());
  }
  return absl::OkStatus();
}

absl::Status ListEvents(Outbox& outbox, ExpectedRecords& expected, RowState state,
                        const std::set<RowRef>& rows, std::vector<Verification::Event>& events,
                        AlteredEvents& altered) {
  constexpr size_t kBatchRows = 1000;
  SpillSorter<RowRef> sorted;
  for (const RowRef& row : rows) RETURN_IF_ERROR(sorted.Add(row));
  RETURN_IF_ERROR(sorted.Finish());
  while (sorted.front() != nullptr) {
    ASSIGN_OR_RETURN(const std::vector<RowRef> batch, TakeRowBatch(sorted, kBatchRows));
    const PlannedTable& table = expected.tables[batch.front().table];
    const auto list = [&](const RowRef& row, std::span<const Cell> cells) {
      const Change change = {.after = cells};
      const Output records =
          table.plan->Process(change, ProvenanceOf(row, outbox.clock().WallTimeUs()));
      events.push_back(
          {state,
           table.plan->EventId(change),
           table.name(),
           records.ok() && !records->empty() ? std::string(records->front().topic) : "",
           row.has_time() ? std::optional(row.time_us) : std::nullopt,
           {}});
      if (state != RowState::kAltered || !records.ok() || records->empty()) return absl::OkStatus();
      return NoteAltered(records->front(), events.size() - 1, expected.row_reader, altered);
    };
    RETURN_IF_ERROR(outbox.database().Fetch(table, batch, list));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Verification> Verify(Outbox& outbox, ExpectedRecords& expected,
                                    const VerifyRequest& request) {
  ASSIGN_OR_RETURN(std::vector<const PlannedTable*> tables, outbox.EventTables());
  if (!request.chosen.empty()) tables = request.chosen;
  ASSIGN_OR_RETURN(const std::vector<Stage> chain, ReadChain(outbox.settings()));
  const bool expands_json =
      std::ranges::any_of(chain, [](const Stage& stage) { return stage.transform.expands_json; });
  ASSIGN_OR_RETURN(const RelayProgress progress, outbox.BeginSnapshot());
  std::array<std::set<RowRef>, std::size(kListedStates)> oldest;
  SpillSorter<RowRef> missing;
  const auto note = [&](const RowRef& row, RowVerdict verdict) {
    if (const auto index = static_cast<size_t>(verdict.state); index < oldest.size()) {
      oldest[index].insert(row);
      if (std::ssize(oldest[index]) > request.most_listed)
        oldest[index].erase(std::prev(oldest[index].end()));
    }
    return verdict.may_resend && request.repair ? missing.Add(row) : absl::OkStatus();
  };
  Verification verification;
  ASSIGN_OR_RETURN(verification.result,
                   Reconcile(outbox.clock(), outbox.database(), outbox.scanner(),
                             {expected.Of(tables), request.range, progress.sent,
                              outbox.settings().dead_letters.topic, std::nullopt, expands_json,
                              &expected.topic_reader},
                             note));
  if (!progress.doubt.empty()) verification.result.notes.push_back(progress.doubt);
  AlteredEvents altered;
  for (const RowState state : kListedStates) {
    RETURN_IF_ERROR(ListEvents(outbox, expected, state, oldest[static_cast<size_t>(state)],
                               verification.events, altered));
  }
  RETURN_IF_ERROR(outbox.database().EndSnapshot());
  RETURN_IF_ERROR(
      FindWhatDiffers(outbox, expected.topic_reader, altered, request.with_values, verification));
  if (missing.size() == 0) return verification;

  // They get no replay header. That header tells consumers that they may hold back an event's side
  // effects, and no consumer has had these events yet.
  RETURN_IF_ERROR(missing.Finish());
  RowReplay rows = outbox.Rows(missing);
  GuardedReplay guarded(rows, outbox.scanner(), expected.topic_reader,
                        verification.result.compacted_ends);
  ASSIGN_OR_RETURN(verification.repaired,
                   outbox.Resend(guarded, {.total = static_cast<int64_t>(missing.size()),
                                           .progress = request.progress}));
  if (guarded.left_out() > 0) {
    verification.result.notes.push_back(
        absl::StrCat("--repair left out ", guarded.left_out(),
                     " of the missing events: their topic may be compacted, and has just had a "
                     "newer record of their key"));
  }
  return verification;
}

}  // namespace walpost
