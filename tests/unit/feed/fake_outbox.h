// An outbox in memory, with what makes PostgreSQL's hard to poll: places that are reused, rewrites
// that move rows, row locks, and writes that count only once they commit. For unit tests and the
// simulator.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/unit/pipeline/pipeline_rig.h"
#include "walpost/ports/outbox_pruner.h"

namespace walpost {

struct FakeRow {
  static constexpr int kApplication = -1;

  std::string id;
  std::string key = "key";
  std::string payload = id;
  std::string route = "order";
  int64_t time_us = 0;

  int64_t sequence = 0;
  uint32_t xmin = 0;
  PollMark mark = PollMark::kPending;
  std::string last_error;
  int locked_by = 0;  // A session, or the application.
};

struct FakeTable {
  // A place is a block with one row. The first free one is reused.
  RowRef Put(FakeRow row) {
    auto place = std::find(places.begin(), places.end(), std::nullopt);
    if (place == places.end()) place = places.emplace(place);
    *place = std::move(row);
    return RefOf(place - places.begin());
  }

  RowRef RefOf(size_t place) const {
    const FakeRow& row = places[place].value();
    return {.time_us = row.time_us,
            .order = row.sequence,
            .leaf = oid,
            .file = file,
            .block = static_cast<uint32_t>(place),
            .xmin = row.xmin};
  }

  FakeRow* Find(const RowRef& ref) {
    if (ref.leaf != oid || ref.file != file || ref.block >= places.size()) return nullptr;
    std::optional<FakeRow>& row = places[ref.block];
    return row && row->xmin == ref.xmin ? &*row : nullptr;
  }

  // In the order of writing.
  std::vector<RowRef> Refs() const {
    std::vector<RowRef> refs;
    for (size_t place = 0; place < places.size(); ++place) {
      if (places[place]) refs.push_back(RefOf(place));
    }
    std::sort(refs.begin(), refs.end());
    return refs;
  }

  // DDL waits for this to end.
  bool IsLocked() const {
    return std::ranges::any_of(places, [](const auto& row) { return row && row->locked_by != 0; });
  }

  // As CLUSTER does it: every row moves, and keeps its xmin.
  void Rewrite() {
    std::erase(places, std::nullopt);
    std::reverse(places.begin(), places.end());
    ++file;
  }

  uint32_t oid = 0;
  std::string name;
  uint32_t file = 1;
  std::vector<std::optional<FakeRow>> places;
};

// The config captures the table that is called "outbox".
struct FakeOutbox {
  FakeOutbox() { CreateTable(); }

  static OutboxTable Description() {
    return {.table = RigOutbox("text"),
            .has_time = true,
            .time_has_zone = true,
            .has_published_at = true};
  }
  static std::vector<Cell> CellsOf(const FakeRow& row) {
    return {Cell::Text(row.id), Cell::Text(row.route), Cell::Text(row.key),
            Cell::Text(row.payload)};
  }

  FakeTable& CreateTable() {
    const auto oid = static_cast<uint32_t>(tables.size() + 1);
    return tables[oid] = {.oid = oid, .name = "outbox"};
  }
  // The one that the application writes to.
  FakeTable& table() { return tables.rbegin()->second; }

  // In one transaction.
  void Insert(std::vector<FakeRow> rows) {
    ++xid;
    for (FakeRow& row : rows) {
      row.sequence = ++sequence;
      row.xmin = xid;
      table().Put(std::move(row));
    }
  }

  // The row, which must exist, gets a new version in another place.
  RowRef Update(const RowRef& ref, const std::function<void(FakeRow&)>& change) {
    FakeTable& holder = tables.at(ref.leaf);
    FakeRow row = *holder.Find(ref);
    change(row);
    row.xmin = ++xid;
    const RowRef moved = holder.Put(std::move(row));
    holder.places[ref.block].reset();
    return moved;
  }

  FakeRow* Find(const RowRef& ref) { return tables.at(ref.leaf).Find(ref); }
  void Delete(const RowRef& ref) { tables.at(ref.leaf).places[ref.block].reset(); }

  // Of all tables, in the order of writing.
  std::vector<RowRef> Refs() const {
    std::vector<RowRef> refs;
    for (const auto& [oid, holder] : tables) std::ranges::copy(holder.Refs(), back_inserter(refs));
    std::sort(refs.begin(), refs.end());
    return refs;
  }
  RowRef RefOf(const std::string& id) {
    const std::vector<RowRef> refs = Refs();
    const auto found =
        std::ranges::find(refs, id, [&](const RowRef& ref) { return Find(ref)->id; });
    CHECK(found != refs.end());
    return *found;
  }
  FakeRow& Row(const std::string& id) { return *Find(RefOf(id)); }
  std::vector<std::string> Ids(std::optional<PollMark> mark = std::nullopt) {
    std::vector<std::string> ids;
    for (const RowRef& ref : Refs()) {
      if (!mark || Find(ref)->mark == mark) ids.push_back(Find(ref)->id);
    }
    return ids;
  }

  void Unlock(int session) {
    for (auto& [oid, holder] : tables) {
      for (std::optional<FakeRow>& row : holder.places) {
        if (row && row->locked_by == session) row->locked_by = 0;
      }
    }
  }
  // As a crash or the end of its lease does it.
  void EndSession(int session) {
    if (session == leader) leader = 0;
    Unlock(session);
    std::erase(sessions, session);
  }

  std::map<uint32_t, FakeTable> tables;
  uint32_t xid = 0;
  int64_t sequence = 0;
  std::vector<int> sessions;  // Those that are alive.
  int last_session = 0;
  int leader = 0;
};

}  // namespace walpost
