// Typical outbox events as they come off the wire, for the allocation test and the microbenchmarks.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "tests/unit/pipeline/pipeline_rig.h"

namespace walpost {

inline constexpr char kSampleRouter[] =
    "transforms=o t.o.type=EventRouter t.o.route.topic.replacement=${routedByValue}.events "
    "t.o.table.expand.json.payload=true "
    "t.o.table.fields.additional.placement=type:header:eventType "
    "extended.headers.enabled=true ";

inline Table SampleOutbox(const std::string& payload_type = "jsonb") {
  return RigOutbox(payload_type,
                   {RigColumn("type", "text"), RigColumn("created_at", "timestamptz")});
}

// An order in jsonb's spelling, of about `size_bytes`. It is all short members, which is the
// slowest kind of document to copy.
inline std::string SamplePayload(size_t size_bytes, std::mt19937& random) {
  std::string json =
      absl::StrFormat(R"({"id": %d, "note": "caf%s \"now\"", "items": [)", random() % 100'000, "é");
  do {
    absl::StrAppendFormat(&json, R"(%s{"qty": %d, "sku": "SKU-%x", "price": %d.%02d})",
                          json.back() == '[' ? "" : ", ", random() % 20, random() >> random() % 24,
                          random() % 500, random() % 100);
  } while (json.size() + 24 < size_bytes);
  return json + "]}";
}

// The replication frames of `count` different inserts into SampleOutbox().
inline std::vector<std::string> SampleFrames(size_t count, size_t payload_bytes) {
  std::mt19937 random(1);
  std::vector<std::string> frames(count);
  for (std::string& frame : frames) {
    const auto put = [&frame](size_t number, int bytes) {
      while (bytes-- > 0) frame += static_cast<char>(number >> 8 * bytes);
    };
    const std::string cells[] = {absl::StrFormat("%08x-0000-4000-8000-000000000000", random()),
                                 absl::StrCat("order", random() % 4),
                                 absl::StrCat("customer-", random() % 10'000),
                                 SamplePayload(payload_bytes, random),
                                 "OrderPlaced",
                                 "2024-01-02 03:04:05.678901+00"};
    frame = "w" + std::string(24, '\0') + "I";
    put(1, 4);
    frame += 'N';
    put(std::size(cells), 2);
    for (const std::string& cell : cells) {
      frame += 't';
      put(cell.size(), 4);
      frame += cell;
    }
  }
  return frames;
}

}  // namespace walpost
