// Builds replication frames byte by byte, as PostgreSQL's protocol documentation lays them out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "walpost/base/lsn.h"
#include "walpost/model/change.h"
#include "walpost/model/table.h"

namespace walpost {

class FrameBuilder {
 public:
  // Times are PostgreSQL's own: microseconds since 2000.
  static FrameBuilder Data(Lsn lsn, char tag, uint64_t send_time = 0) {
    return FrameBuilder().Byte('w').U64(lsn.value).U64(lsn.value).U64(send_time).Byte(tag);
  }

  FrameBuilder& Byte(char value) { return Integer(static_cast<uint8_t>(value), 1); }
  FrameBuilder& U16(uint64_t value) { return Integer(value, 2); }
  FrameBuilder& U32(uint64_t value) { return Integer(value, 4); }
  FrameBuilder& U64(uint64_t value) { return Integer(value, 8); }
  FrameBuilder& String(absl::string_view text) { return Raw(text).Byte('\0'); }
  FrameBuilder& Sized(absl::string_view bytes) { return U32(bytes.size()).Raw(bytes); }

  FrameBuilder& Tuple(char part, const std::vector<Cell>& cells) {
    Byte(part).U16(cells.size());
    for (const Cell& cell : cells) {
      Byte("nut"[static_cast<int>(cell.state)]);
      if (cell.state == Cell::State::kText) Sized(cell.text);
    }
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  FrameBuilder& Integer(uint64_t value, int size_bytes) {
    for (int i = size_bytes - 1; i >= 0; --i) bytes_ += static_cast<char>(value >> (8 * i));
    return *this;
  }
  FrameBuilder& Raw(absl::string_view bytes) {
    bytes_.append(bytes.data(), bytes.size());
    return *this;
  }

  std::string bytes_;
};

inline std::string KeepaliveFrame(Lsn wal_end, bool reply_requested = false) {
  return FrameBuilder().Byte('k').U64(wal_end.value).U64(0).Byte(reply_requested ? 1 : 0).bytes();
}

inline std::string BeginFrame(Lsn commit_lsn, uint32_t xid, uint64_t commit_time,
                              uint64_t send_time = 0) {
  return FrameBuilder::Data(commit_lsn, 'B', send_time)
      .U64(commit_lsn.value)
      .U64(commit_time)
      .U32(xid)
      .bytes();
}

inline std::string CommitFrame(Lsn commit_lsn, Lsn end_lsn) {
  return FrameBuilder::Data(end_lsn, 'C')
      .Byte(0)
      .U64(commit_lsn.value)
      .U64(end_lsn.value)
      .U64(0)
      .bytes();
}

inline std::string RelationFrame(const Table& table) {
  FrameBuilder frame = FrameBuilder::Data(Lsn{}, 'R');
  frame.U32(table.oid)
      .String(table.schema)
      .String(table.name)
      .Byte(table.replica_identity)
      .U16(table.columns.size());
  for (const Column& column : table.columns) {
    frame.Byte(column.in_replica_identity ? 1 : 0)
        .String(column.name)
        .U32(column.type->oid)
        .U32(static_cast<uint32_t>(column.type_modifier));
  }
  return frame.bytes();
}

inline std::string InsertFrame(Lsn lsn, uint32_t oid, const std::vector<Cell>& row) {
  return FrameBuilder::Data(lsn, 'I').U32(oid).Tuple('N', row).bytes();
}

inline std::string DeleteFrame(Lsn lsn, uint32_t oid, const std::vector<Cell>& key) {
  return FrameBuilder::Data(lsn, 'D').U32(oid).Tuple('K', key).bytes();
}

}  // namespace walpost
