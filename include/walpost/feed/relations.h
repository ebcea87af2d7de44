#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "walpost/catalog/attribution.h"
#include "walpost/feed/catalog_keeper.h"
#include "walpost/pgoutput/decoder.h"
#include "walpost/ports/row_lookup.h"

namespace walpost {

// The tables that a stream has announced, each with its fate and its plan. One thread.
class Relations {
 public:
  struct Bound {
    Table table;
    std::unique_ptr<Plan> plan;
  };
  // With neither, the config leaves the change out. Both are valid until the next call.
  struct Found {
    const Bound* bound = nullptr;
    const Question* question = nullptr;
  };

  // `audit` runs when a relation shows that the publication needs one, and may fail the change.
  // With `rows`, the plans reselect columns as the config asks.
  Relations(CatalogKeeper& keeper, Pipeline& pipeline, std::function<absl::Status()> audit,
            RowLookup* rows = nullptr)
      : keeper_(keeper), pipeline_(pipeline), audit_(std::move(audit)), rows_(rows) {}

  // Replaces what was known of the relation. The catalog is read at its first change.
  void Announce(const pgoutput::Relation& relation);

  // A change that does not fit the announcement is an error.
  absl::StatusOr<Found> Find(uint32_t oid, const Change& change, ChangePlace place);
  // For the relation `truncated[index]` of one TRUNCATE. Where it has emptied all partitions of a
  // captured table, the first of them stands for that table and the others are left out.
  absl::StatusOr<Found> FindTruncated(std::span<const uint32_t> truncated, size_t index,
                                      ChangePlace place);

  // Null if it was never announced.
  const pgoutput::Relation* Announced(uint32_t oid) const;
  // The name that the stream gave the relation.
  TableName NameOf(uint32_t oid) const;

  // Whether a schema has been renamed under a relation since it was judged, in a way that concerns
  // the connector. Its latest changes may then have had the wrong fate, and must be read again.
  bool MissedSchemaRename() const;

 private:
  struct Entry {
    pgoutput::Relation relation;
    std::optional<uint64_t> judged_at;  // The catalog's revision.
    Attribution attribution;
    // Before PostgreSQL 16 the stream keeps a schema's old name after a rename. So these say what
    // the schema was called when the relation was judged, and, if the relation has another name
    // for it, from which transaction on that is out of date.
    uint32_t schema_oid = 0;
    std::string schema;
    Lsn seen_at;
    uint32_t renamed_xid = 0;
    std::unique_ptr<Bound> bound;  // Its plan may have been dropped; see DropOldestPlan().
    bool is_outbox = false;
    bool is_queued = false;                                     // In `compiled_`.
    std::vector<size_t> required;                               // The NOT NULL columns.
    std::map<size_t, absl::flat_hash_set<std::string>> labels;  // Of each enum column.
  };

  static void NoteSchema(Entry& entry, const TableFacts& facts, ChangePlace place);
  static void FollowSchemaRename(Entry& entry, ChangePlace place);
  absl::Status Judge(Entry& entry, ChangePlace place);
  absl::Status Bind(Entry& entry, std::optional<TableFacts> facts, ChangePlace place);
  void Compile(Entry& entry, Table table);
  void CompilePlan(Entry& entry);
  void DropOldestPlan(const Entry& in_use);
  void AllowNulls(Entry& entry, std::span<const Cell> row);
  static bool MeetsNewLabel(Entry& entry, std::span<const Cell> row);

  CatalogKeeper& keeper_;
  Pipeline& pipeline_;
  std::function<absl::Status()> audit_;
  RowLookup* rows_;
  absl::node_hash_map<uint32_t, Entry> entries_;
  Attribution truncate_;
  std::deque<Entry*>
      compiled_;  // Those that have had a plan since they last lost one, oldest first.
  size_t kept_plans_ = 256;
  absl::Time second_ends_;
  int recompiled_in_second_ = 0;
};

}  // namespace walpost
