#include "walpost/kafka/record_queue.h"

#include <cstring>

namespace walpost {
namespace {

// An entry is this, then the key, the value, and each header's name and value, each after its size.
struct EntryStart {
  size_t entry_bytes;
  Ticket ticket;
  std::optional<int64_t> timestamp_ms;
  size_t headers;
};

constexpr int32_t kNullSize = -1;
// There is a queue for each partition, so an empty one keeps only a small buffer.
constexpr size_t kKeptBufferBytes = 1024;

template <typename T>
void AppendPlain(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
T TakePlain(const char*& in) {
  T value;
  std::memcpy(&value, in, sizeof value);
  in += sizeof value;
  return value;
}

void AppendSized(std::string& out, NullableBytes bytes) {
  AppendPlain(out, bytes ? static_cast<int32_t>(bytes->size()) : kNullSize);
  if (bytes) out.append(bytes->data(), bytes->size());
}

NullableBytes TakeSized(const char*& in) {
  const auto size = TakePlain<int32_t>(in);
  if (size == kNullSize) return std::nullopt;
  in += size;
  return absl::string_view(in - size, size);
}

}  // namespace

void RecordQueue::Push(const EncodedRecord& record, Ticket ticket) {
  const size_t start = bytes_.size();
  AppendPlain(bytes_, EntryStart{0, ticket, record.timestamp_ms, record.headers.size()});
  AppendSized(bytes_, record.key);
  AppendSized(bytes_, record.value);
  for (const EncodedHeader& header : record.headers) {
    AppendSized(bytes_, header.name);
    AppendSized(bytes_, header.value);
  }
  const size_t entry_bytes = bytes_.size() - start;
  std::memcpy(&bytes_[start], &entry_bytes, sizeof entry_bytes);
}

RecordQueue::Entry RecordQueue::Front(std::vector<EncodedHeader>& headers) const {
  const char* in = &bytes_[front_];
  const auto start = TakePlain<EntryStart>(in);
  Entry entry = {.record = {.timestamp_ms = start.timestamp_ms}, .ticket = start.ticket};
  entry.record.key = TakeSized(in);
  entry.record.value = TakeSized(in);
  headers.resize(start.headers);
  for (EncodedHeader& header : headers) {
    header.name = TakeSized(in).value_or("");
    header.value = TakeSized(in);
  }
  entry.record.headers = headers;
  return entry;
}

void RecordQueue::Pop() {
  const char* in = &bytes_[front_];
  front_ += TakePlain<size_t>(in);
  // Moving the rest only once it is the smaller half keeps the cost for each record constant.
  if (front_ < bytes_.size() / 2) return;
  bytes_.erase(0, front_);
  front_ = 0;
  if (bytes_.empty() && bytes_.capacity() > kKeptBufferBytes) bytes_.shrink_to_fit();
}

}  // namespace walpost
