// Any bytes, as a record of the position topic: it is refused, or survives being written again.
#include "walpost/base/status.h"
#include "walpost/config/debezium_offset.h"
#include "walpost/position/position.h"

namespace walpost {
namespace {

void FuzzPosition(absl::string_view value) {
  ParseDebeziumOffset(value).IgnoreError();
  for (const absl::string_view key : {"position", "held", "gap", "skip 0/1#1"}) {
    Journal journal;
    const absl::Status status = journal.Add(key, value);
    CHECK(status.ok() || absl::IsDataLoss(status));
    CHECK(journal.position.has_value() == (status.ok() && key == "position"));
    if (!journal.position) continue;
    Journal again;
    CHECK(again.Add(key, PositionEntry(*journal.position).value).ok());
    CHECK(again.position == journal.position);
  }
}

}  // namespace
}  // namespace walpost

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  walpost::FuzzPosition({reinterpret_cast<const char*>(data), size});
  return 0;
}
