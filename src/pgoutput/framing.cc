#include "walpost/pgoutput/framing.h"

#include "walpost/base/byte_reader.h"

namespace walpost::pgoutput {

std::optional<CommitFrame> AsCommitFrame(absl::string_view frame) {
  if (MessageTag(frame) != 'C') return std::nullopt;
  ByteReader in(frame);
  CommitFrame commit;
  in.ReadBytes(kDataHeaderBytes - sizeof(int64_t));
  commit.send_time = static_cast<int64_t>(in.ReadU64());
  in.ReadBytes(2 + sizeof(Lsn));  // The letter, the flags and where the commit record starts.
  commit.end_lsn = {in.ReadU64()};
  commit.commit_time = static_cast<int64_t>(in.ReadU64());
  return in.overrun() ? std::nullopt : std::optional(commit);
}

void WriteDataHeader(char* header, Lsn lsn, int64_t send_time) {
  *header = 'w';
  WriteU64(WriteU64(WriteU64(header + 1, lsn.value), lsn.value), send_time);
}

std::string EncodeKeepalive(Lsn decoded, int64_t send_time) {
  std::string frame(2 + 2 * sizeof(uint64_t), '\0');
  frame[0] = 'k';
  WriteU64(WriteU64(&frame[1], decoded.value), send_time);
  return frame;
}

}  // namespace walpost::pgoutput
