#include "tests/simulation/outbox/application.h"

#include "absl/strings/str_cat.h"

namespace walpost::simulation {

void Application::Write() {
  std::vector<FakeRow> rows(world_.OneIn(4) ? 1 + world_.Below(12) : 1);
  for (FakeRow& row : rows) {
    row = {absl::StrCat("e", written_.size()), absl::StrCat(world_.Below(4)), "payload"};
    const bool bad = world_.bad_events && world_.OneIn(15);
    if (bad && world_.OneIn(3)) {
      row.route = "no topic";
    } else if (bad) {
      row.payload = world_.OneIn(2) ? "large" : "refused";
    }
    const Written written = {written_.size(), absl::StrCat(outbox.table().oid, "/", row.key), bad};
    written_.emplace(row.id, written);
  }
  outbox.Insert(std::move(rows));
}

std::optional<RowRef> Application::PickRow() {
  const std::vector<RowRef> refs = outbox.Refs();
  if (refs.empty()) return std::nullopt;
  return refs[world_.Below(refs.size())];
}

std::set<std::string> Application::Delivered() const {
  std::set<std::string> ids;
  for (const Stored& record : world_.cluster.topics[kEventTopic]) ids.insert(record.event_id);
  for (const Stored& letter : world_.cluster.topics[world_.settings.dead_letters.topic]) {
    if (IsBad(letter.event_id)) ids.insert(letter.event_id);
  }
  return ids;
}

std::string Application::FindDisorder() const {
  std::set<std::string> seen;
  std::map<std::string, size_t> newest;
  for (const Stored& record : world_.cluster.topics[kEventTopic]) {
    const auto found = written_.find(record.event_id);
    if (found == written_.end() || found->second.bad) return "phantom " + record.event_id;
    if (!seen.insert(record.event_id).second) continue;
    const Written& written = found->second;
    if (std::exchange(newest[written.table_and_key], written.order) > written.order)
      return "reordered " + record.event_id;
  }
  return "";
}

}  // namespace walpost::simulation
