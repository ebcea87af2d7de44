// Sends repairs beside a running relay, which may write a newer record of the same key at any
// moment. Kafka has no conditional write, so the guard reads the topic before and after each batch:
// it leaves out a repair whose key has had a record since it was judged, and if such a record slips
// in just ahead of the repair, it sends that record again behind it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "walpost/feed/replay_feed.h"
#include "walpost/ops/key_filter.h"
#include "walpost/ops/record_reader.h"
#include "walpost/ports/topic_scanner.h"

namespace walpost {

// For each topic, an offset in each partition.
using TopicOffsets = std::map<std::string, std::vector<int64_t>>;

class GuardedReplay : public ReplaySource, private ReplayOutput {
 public:
  // The repairs take account of all records before `judged`. Other topics are not guarded.
  GuardedReplay(ReplaySource& source, TopicScanner& scanner, RecordReader& reader,
                TopicOffsets judged)
      : source_(source), scanner_(scanner), reader_(reader), offsets_(std::move(judged)) {}

  absl::StatusOr<Feed::Pumped> Pump(size_t most_events, ReplayOutput& out) override;

  // The events whose key has had a newer record.
  int64_t left_out() const { return left_out_; }

 private:
  struct Event {
    std::string id;
    uint64_t key = 0;
    std::vector<EncodedRecord> records;
  };
  // A key of the batch that was sent.
  struct Watch {
    std::vector<uint64_t> unseen;      // Hashes of the records that the guard has sent.
    std::vector<EncodedRecord> newer;  // Those of others, in order.
    bool overtaken = false;
    bool put_back = false;
  };

  absl::Status Send(const std::string& id, const Output& records) override;
  absl::Status Amend(const std::string& id, const Output& records) override;
  absl::Status Confirm() override { return Flush(); }

  absl::Status Flush();
  absl::Status ReadNewRecords();
  absl::StatusOr<uint64_t> KeyOf(const EncodedRecord& record);
  EncodedRecord Copy(const EncodedRecord& record);

  ReplaySource& source_;
  TopicScanner& scanner_;
  RecordReader& reader_;
  TopicOffsets offsets_;
  KeyFilter changed_;
  int64_t left_out_ = 0;
  ReplayOutput* out_ = nullptr;
  // Of the batch at hand.
  std::vector<Event> batch_;
  absl::flat_hash_map<uint64_t, Watch> watches_;
  Arena memory_;
  size_t batch_bytes_ = 0;
};

}  // namespace walpost
