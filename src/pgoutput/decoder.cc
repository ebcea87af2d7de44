#include "walpost/pgoutput/decoder.h"

#include "absl/strings/str_format.h"
#include "walpost/pgoutput/framing.h"

namespace walpost::pgoutput {
namespace {

// PostgreSQL counts from the year 2000.
constexpr uint64_t kPostgresEpochUs = 946'684'800'000'000;

Lsn ReadLsn(ByteReader& in) { return {in.ReadU64()}; }

int64_t ReadTime(ByteReader& in) { return static_cast<int64_t>(in.ReadU64() + kPostgresEpochUs); }

bool ReadCells(ByteReader& in, std::vector<Cell>& cells) {
  const size_t count = in.ReadU16();
  if (count > in.remaining_bytes()) return false;
  cells.resize(count);
  for (Cell& cell : cells) {
    switch (in.ReadU8()) {
      case 't':
        cell = Cell::Text(in.ReadSizedBytes());
        break;
      case 'n':
        cell = Cell::Null();
        break;
      case 'u':
        cell = Cell::Unchanged();
        break;
      default:
        return false;
    }
  }
  return true;
}

Relation ReadRelation(ByteReader& in) {
  Relation relation;
  relation.oid = in.ReadU32();
  relation.schema = std::string(in.ReadString());
  relation.name = std::string(in.ReadString());
  relation.replica_identity = static_cast<char>(in.ReadU8());
  for (int left = in.ReadU16(); left > 0 && !in.overrun(); --left) {
    RelationColumn& column = relation.columns.emplace_back();
    column.in_replica_identity = (in.ReadU8() & 1) != 0;
    column.name = std::string(in.ReadString());
    column.type_oid = in.ReadU32();
    column.type_modifier = static_cast<int32_t>(in.ReadU32());
  }
  return relation;
}

LogicalMessage ReadLogicalMessage(ByteReader& in) {
  LogicalMessage message;
  message.transactional = (in.ReadU8() & 1) != 0;
  ReadLsn(in);  // The frame carries the same position.
  message.prefix = in.ReadString();
  message.content = in.ReadSizedBytes();
  return message;
}

}  // namespace

absl::Status Decoder::Decode(absl::string_view bytes, Frame& frame) {
  ByteReader in(bytes);
  uint8_t tag = in.ReadU8();
  bool known = true;
  frame.lsn = ReadLsn(in);
  if (tag == 'w') {
    ReadLsn(in);
    frame.send_time_us = ReadTime(in);
    tag = in.ReadU8();
    known = ReadMessage(tag, in, frame);
  } else {
    known = tag == 'k';
    frame.send_time_us = ReadTime(in);
    frame.message = Keepalive{in.ReadU8() != 0};
  }
  if (known && !in.overrun() && in.remaining_bytes() == 0) [[likely]] {
    return absl::OkStatus();
  }
  return absl::DataLossError(
      absl::StrFormat("malformed replication frame (tag 0x%02x, %d bytes, near %s); check what "
                      "stands between walpost and PostgreSQL",
                      tag, bytes.size(), frame.lsn.ToString()));
}

bool Decoder::ReadMessage(uint8_t tag, ByteReader& in, Frame& frame) {
  switch (tag) {
    case 'I':
    case 'U':
    case 'D':
      return ReadRow(tag, in, frame.message.emplace<Row>());
    case 'B':
      frame.message = Begin{ReadLsn(in), ReadTime(in), in.ReadU32()};
      return true;
    case 'C':
      in.ReadU8();
      frame.message = Commit{ReadLsn(in), ReadLsn(in)};
      ReadTime(in);
      return true;
    case 'R':
      for (RelationColumn& column : frame.message.emplace<Relation>(ReadRelation(in)).columns) {
        if (type_names_.contains(column.type_oid)) column.type_name = type_names_[column.type_oid];
      }
      return true;
    case 'M':
      frame.message = ReadLogicalMessage(in);
      return true;
    case 'T':
      return ReadTruncate(in, frame.message.emplace<Truncate>());
    case 'O':
      frame.message = Origin{ReadLsn(in), in.ReadString()};
      return true;
    case 'Y': {
      std::string& name = type_names_[in.ReadU32()];
      in.ReadString();
      name = std::string(in.ReadString());
      frame.message = TypeName{};
      return true;
    }
    default:
      return false;
  }
}

bool Decoder::ReadRow(uint8_t tag, ByteReader& in, Row& row) {
  row.relation_oid = in.ReadU32();
  row.change.operation = tag == 'I'   ? Operation::kInsert
                         : tag == 'U' ? Operation::kUpdate
                                      : Operation::kDelete;
  uint8_t part = in.ReadU8();
  if (tag != 'I' && (part == 'K' || part == 'O')) {
    if (!ReadCells(in, before_)) return false;
    row.change.before = before_;
    row.change.before_is_key_only = part == 'K';
    if (tag == 'D') return true;
    part = in.ReadU8();
  }
  if (tag == 'D' || part != 'N' || !ReadCells(in, after_)) return false;
  row.change.after = after_;
  return true;
}

bool Decoder::ReadTruncate(ByteReader& in, Truncate& truncate) {
  const size_t count = in.ReadU32();
  in.ReadU8();
  if (count > in.remaining_bytes() / sizeof(uint32_t)) return false;
  truncated_.resize(count);
  for (uint32_t& oid : truncated_) oid = in.ReadU32();
  truncate.relation_oids = truncated_;
  return true;
}

std::string EncodeStatusUpdate(Lsn received, Lsn flushed, int64_t now_us, bool request_reply) {
  std::string bytes(2 + 4 * sizeof(uint64_t), 'r');
  char* out = &bytes[1];
  for (const uint64_t field : {received.value, flushed.value, flushed.value,
                               static_cast<uint64_t>(now_us) - kPostgresEpochUs}) {
    out = WriteU64(out, field);
  }
  *out = static_cast<char>(request_reply);
  return bytes;
}

}  // namespace walpost::pgoutput
