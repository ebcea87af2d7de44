// PostgreSQL's replication frames, and version 1 of the pgoutput messages inside them.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "walpost/base/byte_reader.h"
#include "walpost/base/lsn.h"
#include "walpost/model/change.h"

namespace walpost::pgoutput {

// The frame's LSN is how far the server has decoded.
struct Keepalive {
  bool reply_requested = false;
};

struct Begin {
  Lsn commit_lsn;              // Where the commit record starts.
  int64_t commit_time_us = 0;  // Since 1970.
  uint32_t xid = 0;
};

struct Commit {
  Lsn commit_lsn;
  Lsn end_lsn;  // The first byte after the commit record.
};

struct Origin {
  Lsn lsn;
  absl::string_view name;
};

struct RelationColumn {
  std::string name;
  bool in_replica_identity = false;
  uint32_t type_oid = 0;
  int32_t type_modifier = -1;
  // For a type that is not built in, the name that the stream announced: for a domain, its base's.
  std::string type_name;
};

// A table's columns as of the changes that follow. It owns its text.
struct Relation {
  uint32_t oid = 0;
  std::string schema;
  std::string name;
  char replica_identity = 'd';
  std::vector<RelationColumn> columns;
};

// Names a type that is not built in. The Relation that follows gets the name.
struct TypeName {};

struct Row {
  uint32_t relation_oid = 0;
  Change change;
};

struct Truncate {
  std::span<const uint32_t> relation_oids;
};

struct Frame {
  Lsn lsn;
  int64_t send_time_us = 0;  // The server's clock, since 1970.
  std::variant<Keepalive, Begin, Commit, Origin, Relation, TypeName, Row, Truncate, LogicalMessage>
      message;
};

// Parses in place. No I/O, one thread.
class Decoder {
 public:
  // `frame` borrows from `bytes` and from the decoder, until the next call. Bytes that are not a
  // whole, known frame are a DataLoss error.
  absl::Status Decode(absl::string_view bytes, Frame& frame);

 private:
  bool ReadMessage(uint8_t tag, ByteReader& in, Frame& frame);
  bool ReadRow(uint8_t tag, ByteReader& in, Row& row);
  bool ReadTruncate(ByteReader& in, Truncate& truncate);

  std::vector<Cell> before_;
  std::vector<Cell> after_;
  std::vector<uint32_t> truncated_;
  std::map<uint32_t, std::string> type_names_;
};

// A standby status update. Only `flushed` moves the slot, and zero leaves it alone.
std::string EncodeStatusUpdate(Lsn received, Lsn flushed, int64_t now_us, bool request_reply);

}  // namespace walpost::pgoutput
