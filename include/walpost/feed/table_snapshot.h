#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "walpost/engine/session.h"
#include "walpost/feed/catalog_keeper.h"
#include "walpost/feed/streamed_inserts.h"
#include "walpost/ports/database.h"

namespace walpost {

// The stream that a snapshot runs ahead of or beside.
class StreamPlace {
 public:
  virtual ~StreamPlace() = default;

  // This session has seen every commit before it.
  virtual Lsn passed() const = 0;
  virtual const Provenance& provenance() const = 0;
  // Checkpointer's calls of these names, with the stream's cursor.
  virtual absl::Status Tick() = 0;
  virtual absl::Status Checkpoint() = 0;
};

struct SnapshotContext {
  const Settings& settings;
  const Clock& clock;
  Database& database;
  CatalogKeeper& keeper;
  Pipeline& pipeline;
  Session& session;
};

// Sends one table's rows, from where its progress says. Beside the stream, each chunk lies between
// two watermarks:
//
// - It is read only once all the table's changes that were delivered are visible.
// - It is sent once the stream has passed its moment, or sooner, just before the first change of
//   the table that it does not see.
//
// So no row is older than a change that was sent before it, whether or not the table has a key.
class TableSnapshot {
 public:
  struct Rules {
    ScanRequest request;
    bool awaits_writers = false;
    bool awaits_stream = false;
    // An outbox's rows never change, so they need no low watermark. But a row that the stream has
    // too would be a repeat, so the high one must cover asynchronous commits as well.
    bool is_outbox = false;
    bool sets_boundary = false;  // The moment of its only chunk is the table's boundary.
    bool skips_streamed = false;
    int64_t rows_per_report = 0;  // Between calls of Hooks::chunk_sent. Zero: there are none.
    std::optional<uint32_t> notes_sent_before;  // See StreamedInserts::NoteSentBefore().
  };
  struct Hooks {
    std::function<absl::Status()> opened;  // Its error is one of reading.
    std::function<absl::Status()> chunk_sent;
    std::function<bool()> later_tables_have_rows;
  };
  enum class Pumped { kBusy, kWaiting, kDone, kCannotRead };

  // The job and its entry for the table must stay where they are.
  TableSnapshot(const SnapshotContext& context, StreamPlace& stream, StreamedInserts& streamed,
                SnapshotJob& job, TableProgress& progress, Rules rules, Hooks hooks);

  // A bounded amount of work. An error is one of delivery; for one of reading see read_error().
  absl::StatusOr<Pumped> Pump();
  // The stream is about to deliver a change of this table. It may after kCannotRead too, and after
  // kWaiting, which means that the chunks took too long. In both cases it must be the last call.
  absl::StatusOr<Pumped> BeforeChange(uint32_t xid, absl::Duration patience);
  // The stream waits from now on.
  void GoAhead() { rules_.awaits_stream = false; }
  // Whether its rows are known to hold none that the transaction has written.
  bool Excludes(uint32_t xid) const;
  void Suspend();
  // Brings the table's progress up to date.
  void Save();

  const Rules& rules() const { return rules_; }
  const TableProgress& progress() const { return progress_; }
  const TableScan* scan() const { return scan_.get(); }
  const absl::Status& read_error() const { return read_error_; }

 private:
  absl::Status Open();
  absl::Status StartChunks();
  absl::StatusOr<bool> AreWritersDone();
  absl::StatusOr<bool> IsDeliveredVisible();
  absl::StatusOr<bool> HasStreamPassed();
  absl::StatusOr<Pumped> SendRows(int64_t most_rows);
  absl::Status SendRow();
  SnapshotMark MarkOfRow() const;
  Pumped CannotRead(absl::Status error);

  SnapshotContext context_;
  StreamPlace& stream_;
  StreamedInserts& streamed_;
  SnapshotJob& job_;
  TableProgress& progress_;
  Rules rules_;
  Hooks hooks_;
  std::unique_ptr<TableScan> scan_;
  std::unique_ptr<Plan> plan_;
  std::deque<ChunkMoment> chunks_;  // Started, and not yet sent.
  std::optional<std::vector<uint32_t>> writers_;
  std::vector<uint32_t> delivered_;  // Not yet known to be visible.
  Provenance provenance_;
  absl::Status read_error_;
  absl::Time next_turn_ = absl::InfinitePast();
  absl::Time next_report_;
  absl::Time next_nudge_ = absl::InfiniteFuture();
  Lsn passed_at_last_turn_;
};

}  // namespace walpost
