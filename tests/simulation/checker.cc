#include "tests/simulation/checker.h"

#include <set>

#include "absl/strings/str_cat.h"

namespace walpost::simulation {
namespace {

const std::string& TopicFor(const World& world, const OutboxRow& row) {
  static const std::string events = kEventTopic;
  return row.flaw == OutboxRow::Flaw::kNone ? events : world.settings.dead_letters.topic;
}

}  // namespace

std::vector<std::string> VisibleIds(const World& world, const std::string& topic) {
  std::vector<std::string> ids;
  const auto found = world.cluster.topics.find(topic);
  if (found == world.cluster.topics.end()) return ids;
  for (const Stored& record : found->second) {
    if (world.cluster.IsVisible(record)) ids.push_back(record.event_id);
  }
  return ids;
}

std::string FindLoss(const World& world, Lsn lsn, bool with_snapshots) {
  std::set<std::pair<std::string, std::string>> delivered;
  for (const std::string& topic : {std::string(kEventTopic), world.settings.dead_letters.topic}) {
    for (const std::string& id : VisibleIds(world, topic)) delivered.emplace(topic, id);
  }
  for (const Transaction& transaction : world.database.wal) {
    if (transaction.witness.commit_lsn >= lsn) break;
    for (const OutboxRow& row : transaction.rows) {
      // Only a snapshot can send a row that the stream lacks, and only while the row exists.
      const bool streamed =
          row.published &&
          transaction.end > std::max(world.database.first_slot_start, world.recovered_at);
      const bool exists = !row.deleted_at_once && world.OutboxOf(row.table) != 0;
      const bool in_first_snapshot =
          exists && transaction.end <= world.database.first_slot_start && !world.recovered_at;
      const bool owed = streamed || in_first_snapshot || (exists && with_snapshots);
      if (owed && !row.foreign && !delivered.contains({TopicFor(world, row), row.id}))
        return absl::StrCat("lost ", row.id);
    }
  }
  return "";
}

std::string FindDisorder(const World& world) {
  std::map<std::string, std::pair<int, const OutboxRow*>> written;
  for (const Transaction& transaction : world.database.wal) {
    for (const OutboxRow& row : transaction.rows)
      written.emplace(row.id, std::pair(static_cast<int>(written.size()), &row));
  }
  std::set<std::string> seen;
  for (const std::string& topic : {std::string(kEventTopic), world.settings.dead_letters.topic}) {
    std::map<std::string, int> newest_of_key;
    for (const std::string& id : VisibleIds(world, topic)) {
      // Events of a history that the database has lost are in Kafka for good.
      if (!written.contains(id) && world.recovered_at) continue;
      if (!written.contains(id)) return absl::StrCat("phantom ", id);
      const auto [order, row] = written[id];
      if (row->foreign) return absl::StrCat("foreign ", id);
      if (world.recovered_at) continue;
      if (TopicFor(world, *row) != topic) return absl::StrCat(id, " is in the topic ", topic);
      if (!seen.insert(id).second) {
        if (world.settings.exactly_once) return absl::StrCat("duplicated ", id);
      } else if (std::exchange(newest_of_key[row->key], order) > order && topic == kEventTopic) {
        return absl::StrCat("reordered ", id);
      }
    }
  }
  return "";
}

}  // namespace walpost::simulation
