#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/feed/letter_replay.h"
#include "walpost/feed/planned_table.h"
#include "walpost/feed/replay_feed.h"
#include "walpost/feed/row_replay.h"
#include "walpost/kafka/topic_scan.h"
#include "walpost/ops/connector.h"
#include "walpost/ops/relay_progress.h"
#include "walpost/ops/spill_sorter.h"
#include "walpost/postgres/acknowledged_rows.h"
#include "walpost/postgres/postgres_outbox.h"

namespace walpost {

// A connector's tables and topics on its real servers, opened for verify, replay or prune. The
// connector must outlive it. One thread.
class Outbox {
 public:
  static absl::StatusOr<Outbox> Open(Connector& connector);

  const Settings& settings() const { return connector_.settings; }
  const Clock& clock() const { return connector_.clock; }
  PostgresOutbox& database() { return *database_; }
  TopicScanner& scanner() { return scanner_; }
  // By their index.
  const std::vector<PlannedTable>& tables() const { return tables_; }

  // The tables that an event router reads. Nothing else may be judged, resent or deleted as an
  // event, so it is an error if there is none.
  absl::StatusOr<std::vector<const PlannedTable*>> EventTables() const;

  // The others, whose records are change events. Polling has none.
  std::vector<const PlannedTable*> PlainTables() const;
  // No snapshot sends these, so their old rows are not missing, and they are not among those.
  std::vector<const PlannedTable*> SignalTables() const;

  // See PostgresOutbox::ReadTime().
  absl::StatusOr<std::optional<int64_t>> ReadTime(absl::string_view flag, absl::string_view text) {
    return database_->ReadTime(flag, text);
  }

  // Until database().EndSnapshot(), the event tables are read as they are now. Kafka must be read
  // afterwards, so that it has every row that the result counts as sent.
  absl::StatusOr<RelayProgress> BeginSnapshot();
  // How far the relay gets with what is committed now.
  absl::StatusOr<RelayProgress> AwaitRelay(Awaited awaited);

  // An error if the relay last ran with a config that shapes the stream otherwise.
  absl::Status CheckIsRelaysConfig();
  // Has the running relay send the rows again that meet the condition, and waits for that.
  absl::Status Backfill(const PlannedTable& table, const std::string& condition);
  LetterReplay Letters(const EventChoice& choice);
  // Returns the number of events that Kafka has confirmed.
  absl::StatusOr<int64_t> Resend(ReplaySource& source, const ReplayOptions& options);
  // The same for a finished sorter, which it empties.
  absl::StatusOr<int64_t> ResendRows(SpillSorter<RowRef>& rows, const ReplayOptions& options);
  RowReplay Rows(SpillSorter<RowRef>& rows);

 private:
  Outbox(Connector& connector, std::unique_ptr<PostgresOutbox> database, Catalog catalog);

  Connector& connector_;
  Catalog catalog_;  // As the relay stored it.
  std::unique_ptr<PostgresOutbox> database_;
  KafkaScanner scanner_;
  std::vector<PlannedTable> tables_;
};

}  // namespace walpost
