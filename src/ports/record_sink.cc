#include "walpost/ports/record_sink.h"

namespace walpost {

size_t WireBytes(const EncodedRecord& record) {
  constexpr size_t kBatchAndRecordBytes = 61 + 26;
  const auto sized = [](NullableBytes bytes) {
    const size_t size = bytes ? bytes->size() : 0;
    return size + (size < 64 ? 1 : 5);
  };
  size_t size_bytes = kBatchAndRecordBytes + sized(record.key) + sized(record.value);
  for (const EncodedHeader& header : record.headers)
    size_bytes += sized(header.name) + sized(header.value);
  return size_bytes;
}

}  // namespace walpost
