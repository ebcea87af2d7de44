// What `walpost shadow` has found, by kind, and which row of the manual explains each. One thread.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "walpost/ops/shadow_record.h"

namespace walpost {

struct ShadowFinding {
  enum class Kind {
    kDifferent,
    kOnlyWalpost,  // The live connector has gone past it.
    kOnlyLive,
    kUnanswered,  // The live connector has not come so far.
    kHeld,        // walpost would hold at the event.
  };

  // One line, without values.
  std::string Describe() const;

  Kind kind = Kind::kDifferent;
  std::string table = {};
  std::string topic = {};  // Of the first.
  std::string field = {};  // Or why walpost would hold.
  std::string row = {};    // Its subject in docs/reference/compatibility.md.
  std::string cure = {};   // The key that removes it.
  int64_t count = 0;
  std::string place = {};  // Of the first, in Kafka or else in the WAL.
  // Of the first. Unset unless a person has asked for values.
  std::optional<std::string> in_walpost = std::nullopt;
  std::optional<std::string> in_live = std::nullopt;
};

struct ShadowReport {
  bool ok() const { return identical > 0 && findings.empty() && gave_up.empty(); }
  // The counts in one line.
  std::string Summary() const;

  int64_t identical = 0;
  int64_t different = 0;
  int64_t only_walpost = 0;
  int64_t only_live = 0;
  int64_t unanswered = 0;
  int64_t held = 0;
  // These are no findings.
  int64_t repeats = 0;
  int64_t heartbeats = 0;
  int64_t resent = 0;      // Rows of the live connector's snapshots and replays.
  int64_t foreign = 0;     // Of other producers.
  int64_t outside = 0;     // Live records of changes before the start or after the end.
  int64_t overflowed = 0;  // Live records for which there was no memory.
  int64_t bad_events = 0;  // That the config tolerates.
  int64_t in_flight = 0;   // When the run was cut short.

  std::vector<ShadowFinding> findings;  // In the order in which they were first seen.
  std::string gave_up;                  // Why, if it did.
};

class ShadowTally {
 public:
  static constexpr size_t kMostFindings = 200;

  explicit ShadowTally(bool with_values) : with_values_(with_values) {}

  // `partition` is the one that walpost would send to, if that is not the live record's.
  void Compare(const OwnRecord& own, const LiveRecord& live, std::optional<int32_t> partition);
  void OnlyWalpost(const OwnRecord& own);
  void OnlyLive(const LiveRecord& live, const ShadowOrigin* origin);
  void Unanswered(const OwnRecord& own);
  void Held(const ShadowOrigin& origin, Lsn commit_lsn, const absl::Status& fault, bool is_cured);

  ShadowReport& report() { return report_; }

 private:
  void Note(ShadowFinding finding, absl::string_view in_walpost, absl::string_view in_live);

  bool with_values_;
  RecordReader reader_;
  ShadowReport report_;
  std::map<std::tuple<ShadowFinding::Kind, std::string, std::string, std::string, std::string>,
           size_t>
      indexes_;
};

}  // namespace walpost
