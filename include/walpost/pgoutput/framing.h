// What a transport needs to know of replication frames, and to write those that it stands in for.
// Times are as the server gives them: microseconds since the year 2000.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "walpost/base/lsn.h"

namespace walpost::pgoutput {

// Of the part of a data frame that comes before its message.
inline constexpr size_t kDataHeaderBytes = 25;

// The letter of a data frame's message, or zero for any other frame.
inline char MessageTag(absl::string_view frame) {
  return frame.size() > kDataHeaderBytes && frame[0] == 'w' ? frame[kDataHeaderBytes] : '\0';
}

struct CommitFrame {
  Lsn end_lsn;
  int64_t commit_time = 0;
  int64_t send_time = 0;
};
std::optional<CommitFrame> AsCommitFrame(absl::string_view frame);

// Fills the kDataHeaderBytes at `header`.
void WriteDataHeader(char* header, Lsn lsn, int64_t send_time);
std::string EncodeKeepalive(Lsn decoded, int64_t send_time);

// Writes eight bytes, big-endian, and returns their end.
inline char* WriteU64(char* out, uint64_t value) {
#pragma GCC unroll 8
  for (int shift = 56; shift >= 0; shift -= 8) *out++ = static_cast<char>(value >> shift);
  return out;
}

}  // namespace walpost::pgoutput
