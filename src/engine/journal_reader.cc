#include "walpost/engine/journal_reader.h"

#include "walpost/base/status.h"

namespace walpost {
namespace {

// Far more than a deposed relay or a person can add after the newest position.
constexpr int64_t kJournalTail = 128;

}  // namespace

absl::StatusOr<Journal> ReadJournal(const Settings& settings, JournalStore& store) {
  Journal journal;
  for (const int64_t tail : {kJournalTail, kJournalTail * kJournalTail, int64_t{0}}) {
    journal = {};
    const absl::Status status = store.Read(
        settings.kafka.position_topic, tail, [&](absl::string_view key, NullableBytes value) {
          return value ? journal.Add(key, *value) : absl::OkStatus();
        });
    if (absl::IsNotFound(status)) break;
    RETURN_IF_ERROR(Annotate(status, "cannot read the position"));
    if (journal.position) break;
  }
  return journal;
}

}  // namespace walpost
