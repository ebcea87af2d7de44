#include "walpost/engine/journal_reader.h"

#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// Far more than a deposed relay or a person can add after the newest position.
constexpr int64_t kJournalTail = 128;

}  // namespace

absl::Status ReadPositionTopic(const Settings& settings, JournalStore& store,
                               absl::FunctionRef<void()> reset, JournalStore::Visitor visit,
                               absl::FunctionRef<bool()> is_complete) {
  for (const int64_t tail : {kJournalTail, kJournalTail * kJournalTail, int64_t{0}}) {
    reset();
    const absl::Status status = store.Read(settings.kafka.position_topic, tail, visit);
    if (absl::IsNotFound(status)) break;
    RETURN_IF_ERROR(Annotate(status, "cannot read the position"));
    if (is_complete()) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<Journal> ReadJournal(const Settings& settings, JournalStore& store) {
  Journal journal;
  RETURN_IF_ERROR(ReadPositionTopic(
      settings, store, [&] { journal = {}; },
      [&](absl::string_view key, NullableBytes value) {
        return value ? journal.Add(key, *value) : absl::OkStatus();
      },
      [&] { return journal.position.has_value(); }));
  return journal;
}

absl::Status HonourPause(const Journal& journal, ConnectorStatus& status) {
  if (!journal.is_paused()) return absl::OkStatus();
  status.Enter(journal.pause->stopped ? ConnectorState::kStopped : ConnectorState::kPaused);
  return StopRequested();
}

}  // namespace walpost
