#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "walpost/engine/dead_letter_reader.h"
#include "walpost/feed/planned_table.h"
#include "walpost/feed/replay_feed.h"
#include "walpost/ports/outbox_reader.h"
#include "walpost/ports/topic_scanner.h"

namespace walpost {

// An event must fit each list that is not empty, and the range.
struct EventChoice {
  std::vector<std::string> ids;
  std::vector<std::string> keys;
  std::vector<std::string> types;
  std::vector<std::string> aggregate_types;
  TimeRange range;
  bool dead_letters = false;  // Choose among those instead of the rows.
};

// Replays dead letters through today's config, in one pass over their topic.
//
// An outbox event or a message is sent as its letter has it. A letter of another table says only
// which row consumers have missed a change of. They may have had later ones, so what is sent is the
// row as it is now, or its delete if it is gone.
class LetterReplay : public ReplaySource {
 public:
  LetterReplay(const Settings& settings, const Clock& clock, Pipeline& pipeline,
               OutboxReader& reader, TopicScanner& scanner, const std::vector<OutboxTable>& tables,
               EventChoice choice);

  absl::StatusOr<Feed::Pumped> Pump(size_t most_events, ReplayOutput& out) override;

 private:
  absl::Status ReplayLetter(const std::string& id, const std::string& json, ReplayOutput& out);
  absl::Status SendCurrentRows(const std::string& id, const StoredLetter& letter,
                               const PlannedTable& table, ReplayOutput& out);
  absl::StatusOr<std::vector<KeptCell>> KeyOf(const PlannedTable& table,
                                              const std::vector<KeptCell>& row) const;

  const Settings& settings_;
  const Clock& clock_;
  Pipeline& pipeline_;
  OutboxReader& reader_;
  TopicScanner& scanner_;
  std::vector<PlannedTable> tables_;
  EventChoice choice_;
};

}  // namespace walpost
