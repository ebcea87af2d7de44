// The records that `walpost shadow` compares: those that walpost builds, and those that the live
// connector has written. No I/O but a schema registry's. One thread.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/lsn.h"
#include "walpost/ops/record_digest.h"
#include "walpost/pipeline/differences.h"

namespace walpost {

// The first parts of a record's texts. Its headers follow.
enum ShadowPart : size_t { kKeyPart, kValuePart, kKeySchemaPart, kValueSchemaPart, kHeaderParts };

inline constexpr absl::string_view kContextHeaderParts = "header __debezium.context.";

// Leaves out what no two runs have in common: the run's id, and the trace context.
absl::StatusOr<RecordTexts> ShadowTextsOf(const EncodedRecord& record, RecordReader& reader);

// Transforms can put the clock anywhere in a record, and in any format. So each record is built
// twice, with different clocks, and whatever differs may have any value in the live record.
struct BuiltTexts {
  static BuiltTexts Of(RecordTexts texts, RecordTexts with_other_clock);

  RecordTexts texts;
  std::vector<std::string> varied;  // For each part. Empty where the clock has no part in it.
};

// Whether `live` is `built`, apart from the runs of digits in which `varied` is not.
bool SameButForClock(absl::string_view built, absl::string_view varied, absl::string_view live);

// Hashes by which a record finds its counterpart on the same topic. Zero stands for none.
enum Print : size_t {
  kContentPrint,  // Key, value and headers, less the context and all that looks like the clock.
  kCopiedPrint,   // The same with walpost.compatibility=debezium.
  kIdPrint,       // The header "id".
  kLsnPrint,      // The key, and the LSN in the value.
  kKeyPrint,
  kValuePrint,
  kPrintCount
};
using Prints = std::array<uint64_t, kPrintCount>;

// With `lsn`, no other LSN counts.
Prints PrintsOf(absl::string_view topic, const RecordTexts& texts, int64_t now_us,
                std::optional<Lsn> lsn = std::nullopt);

// One version of a table, or else the logical messages or the transaction markers.
struct ShadowOrigin {
  std::string name;
  bool is_outbox = false;
  PossibleDifferences possible;
};

struct OwnRecord {
  enum class Sent {
    kAlways,
    kUnlessCopying,  // Not with walpost.compatibility=debezium.
    kIfCopying,
    kInsteadOfHold,  // The same, for an event that has been reported as one that holds.
  };

  // Whether no other change can yield a record with its id or LSN.
  bool is_unique() const { return prints[kIdPrint] != 0 || prints[kLsnPrint] != 0; }
  size_t size_bytes() const;

  std::string topic;
  std::optional<int32_t> partition;  // If the record names one.
  std::optional<int32_t> spread;     // Or else its key's, modulo the number of partitions.
  std::shared_ptr<const ShadowOrigin> origin;
  Lsn commit_lsn;
  Sent sent = Sent::kAlways;
  BuiltTexts built;
  std::optional<BuiltTexts> copied;  // With walpost.compatibility=debezium, if that changes it.
  Prints prints = {};
};

struct LiveRecord {
  enum class Sender { kUnknown, kConnector, kOther };  // By its context headers.

  static LiveRecord Of(const EncodedRecord& record, int64_t offset, RecordTexts texts,
                       absl::string_view topic_prefix, int64_t now_us);

  // Whether it says that it is of a snapshot or a replay, and so of no change in the WAL.
  bool IsResent() const;
  size_t size_bytes() const;

  std::string topic;
  int32_t partition = 0;
  int64_t offset = 0;
  RecordTexts texts;
  Sender sender = Sender::kUnknown;
  std::optional<Lsn> lsn = std::nullopt;  // What its value calls so.
  Prints prints = {};
};

}  // namespace walpost
