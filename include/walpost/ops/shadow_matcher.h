// Pairs the records that walpost builds with those of the live connector, and decides when one has
// no counterpart. No I/O, no clock, one thread.
//
// A record need not say which change it is of, so neither side's order or position can be relied
// on. Records find each other by their prints, whichever comes first. One that is left is judged
// only on evidence:
//
// - A live record, once the WAL is read as far as it went when that record had arrived. Even then
//   it may be of a change before the start, until the live connector is known to be past that.
// - walpost's record, once the live connector has gone past its change, and the topics are read as
//   far as they went then.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/time/time.h"
#include "walpost/ops/shadow_tally.h"

namespace walpost {

class ShadowMatcher {
 public:
  struct Options {
    Lsn start;  // Of the temporary slot.
    // How long a record may take to follow a later one that went to another partition.
    absl::Duration patience;
    size_t budget_bytes = 0;  // For each side's records that wait.
    bool allows_extra = false;
  };

  // What was true at one moment.
  struct Moment {
    absl::Time time;
    uint64_t arrivals = 0;
    uint64_t furthest_paired = 0;
    Lsn live_confirmed;
  };

  ShadowMatcher(const Options& options, ShadowTally& tally) : options_(options), tally_(tally) {}

  // Before a topic's first record from either side, and again whenever its partitions are counted.
  void Watch(const std::string& topic, int partitions);
  // The topic, if it is watched, is named after this table, and so is not another producer's.
  void NoteTable(const std::string& topic, const std::string& table);
  void NoteHeartbeat(const OwnRecord& heartbeat);
  // The live connector has been told to take a snapshot, whose rows may not show what they are.
  void NoteSignal() { last_signal_ = last_moment_.time; }

  void Add(OwnRecord own);
  void Add(LiveRecord live);
  // Add no more to a side that is full. They never both are: live records are passed over first.
  bool own_is_full() const { return own_.size_bytes >= options_.budget_bytes; }
  bool live_is_full() const { return live_.size_bytes >= options_.budget_bytes; }

  // Call about once a second, with what the database says now.
  Moment Look(absl::Time now, Lsn wal_end, Lsn live_confirmed, int live_pid);
  // All commits before `lsn` have been added.
  void WalIsRead(Lsn lsn);
  // All that the topics had at `moment` has been added.
  void TopicsAreRead(const Moment& moment);
  // No more of walpost's records will come.
  void EndWal();

  size_t waiting() const { return own_.records.size(); }
  // Rises whenever one of walpost's records stops waiting.
  uint64_t settled() const { return settled_; }

  // If the run `was_cut_short`, recent records that wait are no findings.
  void Finish(absl::Time now, bool was_cut_short);

 private:
  // The records of one side that wait, by the number of their arrival.
  template <typename Record>
  struct Waiting {
    void Put(uint64_t number, Record record);
    Record Take(uint64_t number);
    // The first few that have `print`, with numbers from `first` up to `end`.
    std::vector<uint64_t> Find(uint64_t print, uint64_t first, uint64_t end) const;

    std::map<uint64_t, Record> records;
    absl::btree_set<std::pair<uint64_t, uint64_t>> by_print;
    size_t size_bytes = 0;
  };

  // The latest of an endless row of prints. The older half is forgotten in turn.
  class RecentPrints {
   public:
    explicit RecentPrints(size_t at_least) : half_(at_least) {}
    void Add(uint64_t print);
    bool Has(uint64_t print) const { return newer_.contains(print) || older_.contains(print); }

   private:
    size_t half_;
    absl::flat_hash_set<uint64_t> newer_;
    absl::flat_hash_set<uint64_t> older_;
  };

  struct Partition {
    std::optional<int64_t> first_paired_offset;
    uint64_t furthest_paired = 0;
  };

  struct Topic {
    uint64_t watched_at = 0;
    std::optional<uint64_t> past_start_at;  // Later arrivals are of changes after the start.
    std::set<int> partition_counts;
    std::map<int32_t, Partition> partitions;
    std::shared_ptr<const ShadowOrigin> origin;  // Of its latest record.
    bool has_context_headers = false;
  };

  struct WalMark {
    Lsn wal_end;
    uint64_t arrivals = 0;
  };

  static bool HasSameContent(const OwnRecord& own, const LiveRecord& live);
  std::optional<int32_t> PartitionOf(const OwnRecord& own) const;
  void Pair(uint64_t own_number, const OwnRecord& own, const LiveRecord& live);
  bool IsAfterStart(uint64_t number, const LiveRecord& live) const;
  bool Excuse(const LiveRecord& live);
  bool PairLoosely(uint64_t own_number, bool& must_wait);
  std::vector<uint64_t> OwnCandidates(const LiveRecord& live, uint64_t end) const;
  void JudgeLive(uint64_t number);
  void JudgeOwn(uint64_t number, bool may_wait);
  void MakeRoom();

  Options options_;
  ShadowTally& tally_;
  RecordReader reader_;
  uint64_t arrivals_ = 1;
  Waiting<OwnRecord> own_;
  Waiting<LiveRecord> live_;
  absl::node_hash_map<std::string, Topic> topics_;
  // The contents that were paired, to know repeats by. They take 36 MiB at most, and outlast
  // Connect's default of a minute between offsets at 25,000 records a second.
  RecentPrints seen_{1'800'000};
  RecentPrints passed_over_{450'000};  // Of live records for which there was no room.
  absl::flat_hash_set<uint64_t> heartbeats_;
  std::deque<WalMark> wal_marks_;
  // The live records that have arrived before this have had their chance.
  uint64_t ripe_before_ = 0;
  // For those that wait on for a record of walpost's to be judged, the arrivals by then.
  std::map<uint64_t, uint64_t> ripened_at_;
  std::deque<Moment> moments_;  // Those within the patience, and the last one before.
  Moment last_moment_;
  Lsn wal_end_;
  std::deque<Lsn> recently_confirmed_;
  std::optional<int> live_pid_;
  bool may_repeat_earlier_ = false;
  absl::Time last_signal_ = absl::InfinitePast();
  uint64_t furthest_paired_ = 0;
  uint64_t settled_ = 0;
  bool wal_has_ended_ = false;
};

}  // namespace walpost
