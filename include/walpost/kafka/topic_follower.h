// Reads the committed records that topics get from now on. It joins no group, and creates no topic.
// One thread.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "walpost/kafka/kafka_sink.h"
#include "walpost/ports/topic_scanner.h"

namespace walpost {

// It must not outlive the sink.
class TopicFollower {
 public:
  // By topic, an offset for each partition. It is negative where it is unknown.
  using Offsets = std::map<std::string, std::vector<int64_t>, std::less<>>;

  TopicFollower(KafkaSink& sink, const Clock& clock) : sink_(sink), clock_(clock) {}
  TopicFollower(const TopicFollower&) = delete;
  TopicFollower& operator=(const TopicFollower&) = delete;
  ~TopicFollower();

  // Notes where each topic that the principal can see ends, since the names of those to follow may
  // be in data that is yet to come.
  absl::Status Start();
  // The offsets are unknown.
  absl::StatusOr<Offsets> ListTopics();

  // Reads the topic from where it ended at Start(), once it exists. If the principal may not read
  // it, that is an error only if it `is_needed`.
  absl::Status Follow(const std::string& name, bool is_needed);
  // Zero while the topic is not known to exist.
  int partitions(absl::string_view name) const;

  // Looks for new topics and partitions, and returns where those that are followed end.
  absl::StatusOr<Offsets> FindEnds();
  bool HasRead(const Offsets& ends) const;

  // Visits the next record that has arrived, and says whether there was one.
  absl::StatusOr<bool> Read(TopicScanner::OffsetVisitor visit);

 private:
  struct Followed {
    TopicHandle handle;
    std::vector<int64_t> next;  // For each partition that is being read.
    bool is_needed = false;
    bool is_refused = false;
  };

  absl::Status Open(const std::string& name, Followed& topic);
  absl::Status Refuse(const std::string& name, Followed& topic);

  KafkaSink& sink_;
  const Clock& clock_;
  std::unique_ptr<Client> asker_;  // Its questions wait behind no fetch.
  std::unique_ptr<Client> fetcher_;
  QueueHandle queue_;
  Offsets starts_;
  std::map<std::string, Followed, std::less<>> topics_;
  std::string last_counted_;
  std::vector<EncodedHeader> headers_;
};

}  // namespace walpost
