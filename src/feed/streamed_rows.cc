#include "walpost/feed/streamed_rows.h"

#include <algorithm>
#include <functional>

#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {

absl::StatusOr<StreamedRows> StreamedRows::Collect(const Clock& clock, WalStream& stream,
                                                   Relations& relations, Lsn from, Lsn until) {
  StreamedRows rows;
  pgoutput::Decoder decoder;
  pgoutput::Frame frame;
  std::optional<Lsn> open_commit;
  uint32_t xid = 0;
  uint64_t changes = 0;  // Of the open transaction, as Progress counts them.
  for (Lsn passed; passed < until;) {
    if (clock.stop_requested()) return StopRequested();
    ASSIGN_OR_RETURN(const std::optional<absl::string_view> bytes, stream.NextFrame());
    if (!bytes) {
      RETURN_IF_ERROR(stream.Receive(absl::Milliseconds(100), /*coalesce=*/true).status());
      continue;
    }
    RETURN_IF_ERROR(decoder.Decode(*bytes, frame));
    if (const auto* begin = std::get_if<pgoutput::Begin>(&frame.message)) {
      open_commit = begin->commit_lsn;
      xid = begin->xid;
      changes = 0;
    } else if (const auto* truncate = std::get_if<pgoutput::Truncate>(&frame.message)) {
      changes += truncate->relation_oids.size();
    } else if (std::holds_alternative<LogicalMessage>(frame.message)) {
      ++changes;
    } else if (const auto* commit = std::get_if<pgoutput::Commit>(&frame.message)) {
      open_commit.reset();
      passed = commit->end_lsn;
    } else if (const auto* relation = std::get_if<pgoutput::Relation>(&frame.message)) {
      relations.Announce(*relation);
    } else if (std::holds_alternative<pgoutput::Keepalive>(frame.message) && !open_commit) {
      passed = frame.lsn;
    } else if (const auto* row = std::get_if<pgoutput::Row>(&frame.message)) {
      ++changes;
      if (!open_commit || *open_commit < from) continue;
      const ChangePlace place = {EventRef::InStream(*open_commit, changes), xid};
      rows.first_changes_.try_emplace(row->relation_oid, place);
      if (row->change.operation != Operation::kInsert) continue;
      // A row whose table is in doubt counts as not streamed, which at worst sends it twice.
      ASSIGN_OR_RETURN(const Relations::Found found,
                       relations.Find(row->relation_oid, row->change, place));
      if (found.bound != nullptr)
        rows.digests_.push_back(DigestOfRow(found.bound->table, row->change.after));
      if (rows.digests_.size() <= kMaxRows) continue;
      return absl::ResourceExhaustedError(
          absl::StrCat("a snapshot is due, but more than ", kMaxRows,
                       " rows were inserted since the slot's position. "
                       "Drop the slot and run `walpost recover --snapshot`; rows that were deleted "
                       "meanwhile are then not sent"));
    }
  }
  std::sort(rows.digests_.begin(), rows.digests_.end());
  rows.taken_.resize(rows.digests_.size());
  return rows;
}

bool StreamedRows::Take(const Table& table, std::span<const Cell> row) {
  if (digests_.empty()) return false;
  const auto [first, last] =
      std::equal_range(digests_.begin(), digests_.end(), DigestOfRow(table, row));
  const auto end = taken_.begin() + (last - digests_.begin());
  const auto free =
      std::partition_point(taken_.begin() + (first - digests_.begin()), end, std::identity());
  if (free == end) return false;
  *free = true;
  return true;
}

}  // namespace walpost
