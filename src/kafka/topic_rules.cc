#include "walpost/kafka/topic_rules.h"

#include <algorithm>

#include "absl/numeric/int128.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// The broker judges a timestamp by its own clock, and a little later than we do. So one that is
// near a limit by our clock is left for the broker to judge.
constexpr int64_t kDoubtInsideLimitMs = 60'000;
constexpr int64_t kDoubtBeyondLimitMs = 15 * 60'000;

absl::StatusOr<Admission> JudgeTime(const EncodedRecord& record, absl::int128 distance_ms,
                                    std::optional<int64_t> limit_ms, absl::string_view side) {
  if (!limit_ms || distance_ms <= *limit_ms - std::min(kDoubtInsideLimitMs, *limit_ms / 2))
    return Admission::kSure;
  if (distance_ms - *limit_ms <= kDoubtBeyondLimitMs) return Admission::kDoubtful;
  return EventFault("its timestamp is more than ", *limit_ms, " ms ", side,
                    " the present, which the topic ", record.topic,
                    " refuses; raise its message.timestamp.", side, ".max.ms");
}

}  // namespace

absl::StatusOr<Admission> TopicRules::Judge(const EncodedRecord& record, size_t size_bytes,
                                            int64_t now_ms) const {
  if (size_bytes > max_request_bytes) {
    return EventFault(
        "its size of ", size_bytes, " bytes is over the producer's limit of ", max_request_bytes,
        "; raise producer.override.max.request.size and the max.message.bytes of ", record.topic);
  }
  // The topic's limit applies after compression, so then only the broker can tell.
  if (size_bytes > max_batch_bytes() && facts.max_batch_bytes && !compresses) {
    return EventFault("its size of ", size_bytes, " bytes is over the limit of ", max_batch_bytes(),
                      " of the topic ", record.topic, "; raise its ", facts.limiting_setting);
  }
  if (!record.key && facts.compacted())
    return EventFault("it has no key, and the topic ", record.topic, " is compacted");
  if (record.partition && (*record.partition < 0 || *record.partition >= facts.partitions)) {
    return EventFault("it names partition ", *record.partition, ", and the topic ", record.topic,
                      " has ", facts.partitions);
  }
  // librdkafka takes a timestamp of zero for none, and puts the present in its place.
  if (const int64_t time_ms = record.timestamp_ms.value_or(0); time_ms != 0) {
    const absl::int128 age_ms = absl::int128(now_ms) - time_ms;
    ASSIGN_OR_RETURN(const Admission by_time,
                     age_ms >= 0 ? JudgeTime(record, age_ms, facts.max_age_ms, "before")
                                 : JudgeTime(record, -age_ms, facts.max_lead_ms, "after"));
    if (by_time == Admission::kDoubtful) return by_time;
  }
  // Compression makes random bytes slightly larger.
  const size_t sent_bytes = compresses ? size_bytes + size_bytes / 64 : size_bytes;
  return sent_bytes > max_batch_bytes() ? Admission::kDoubtful : Admission::kSure;
}

}  // namespace walpost
