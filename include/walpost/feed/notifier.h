#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "walpost/feed/signal_effects.h"
#include "walpost/feed/snapshot_observer.h"
#include "walpost/feed/table_snapshot.h"
#include "walpost/model/notification.h"

namespace walpost {

// Reports snapshots on Debezium's notification channels, for one session. One thread.
class Notifier : public SnapshotObserver {
 public:
  explicit Notifier(const SnapshotContext& context) : context_(context) {}

  absl::Status Observe(const SnapshotStep& step) override;

  // These three only note what Send() is to send, so that they cannot fail halfway through a
  // signal.
  void NoteSkipped() { Note(nullptr, "SKIPPED"); }
  void NoteQueued(const SignalledJob& planned);
  void NoteChange(Signal::Action action, const JobChange& change);
  absl::Status Send();

 private:
  using Data = std::map<std::string, std::string>;

  // `id` is an incremental snapshot's, and null for the other kind.
  void Note(const std::string* id, std::string type, Data data = {});
  void NoteInitial(const SnapshotStep& step);
  void NoteIncremental(const SnapshotStep& step);
  void NoteChunk(const SnapshotStep& step, const std::vector<std::string>& last_key);
  std::string NamesOf(const std::vector<uint32_t>& oids) const;
  std::string NewId();

  SnapshotContext context_;
  std::vector<Notification> noted_;
  // All the tables of each job that is not incremental, as far as this session knows them.
  std::map<std::pair<SnapshotJob::Kind, std::string>, std::string> tables_;
  uint64_t ids_made_ = 0;
};

}  // namespace walpost
