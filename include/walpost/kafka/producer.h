#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "walpost/kafka/admin.h"
#include "walpost/kafka/client.h"
#include "walpost/kafka/header_lists.h"
#include "walpost/ports/record_sink.h"

namespace walpost {

// One idempotent or transactional producer, with Sink's promises. One thread.
//
// librdkafka goes on after a batch is refused, so a later record could overtake. Three things stop
// that: the first refusal ends the producer; the broker rejects the batches already in flight
// behind it, for their gap in sequence numbers; and, since a broker that has not heard from a
// producer takes any sequence number, a partition's first record travels alone.
class Producer : private Client::Reports {
 public:
  static constexpr size_t kMaxTopics = 20'000;

  // Transactional if `properties` has a transactional.id.
  static absl::StatusOr<std::unique_ptr<Producer>> Create(const KafkaSettings& settings,
                                                          const Properties& properties,
                                                          const Clock& clock, BrokerHealth& health,
                                                          DeliveryListener* listener);
  ~Producer() override;

  absl::Status InitTransactions();
  absl::Status Admit(const EncodedRecord& record);
  absl::StatusOr<bool> Offer(const EncodedRecord& record, Ticket ticket);
  absl::Status Poll(absl::Duration timeout, bool flush);
  absl::Status Commit();

 private:
  struct Partition {
    size_t unconfirmed_records = 0;
    size_t offered_bytes = 0;                       // Since it last had nothing unconfirmed.
    absl::Time known_until = absl::InfinitePast();  // The broker surely remembers this producer.
  };
  struct Topic {
    std::string name;
    TopicHandle handle;
    size_t max_batch_bytes = 0;
    bool compacted = false;
    std::vector<Partition> partitions;
    int32_t partition_count = 0;
    absl::Time expiry = absl::InfinitePast();
    size_t keyless_bytes = 0;
  };

  Producer(const KafkaSettings& settings, const Clock& clock, DeliveryListener* listener)
      : settings_(settings), clock_(clock), listener_(listener), now_(clock.Now()) {}

  void OnDelivery(rd_kafka_message_t& message) override;
  Topic* Find(absl::string_view name);
  absl::Status Refresh(Topic& topic);
  absl::StatusOr<TopicFacts> Describe(Topic& topic);
  absl::Status Judge(const Topic& topic, const EncodedRecord& record, size_t size_bytes) const;
  static int32_t ChoosePartition(Topic& topic, const EncodedRecord& record, size_t size_bytes);
  absl::Status Produce(Topic& topic, int32_t partition, const EncodedRecord& record, Ticket ticket);
  absl::Status TransactionStatus(rd_kafka_error_t* error, absl::string_view what);

  const KafkaSettings& settings_;
  const Clock& clock_;
  DeliveryListener* listener_;
  bool transactional_ = false;
  bool compresses_ = false;
  size_t batch_bytes_ = 0;
  bool in_transaction_ = false;
  absl::Time now_;  // As of the last poll.
  absl::Time remembered_until_;
  absl::Status failure_;
  HeaderLists header_lists_;
  std::unique_ptr<Client> client_;
  // librdkafka keeps a pointer to each, so none is ever removed.
  absl::node_hash_map<std::string, Topic> topics_;
  Topic* last_topic_ = nullptr;
};

}  // namespace walpost
