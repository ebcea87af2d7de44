#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "walpost/kafka/batch_gate.h"
#include "walpost/kafka/client.h"
#include "walpost/kafka/header_lists.h"
#include "walpost/kafka/producer_topics.h"
#include "walpost/ports/record_sink.h"

namespace walpost {

// One idempotent or transactional producer, with the promises of the sink's port. One thread.
//
// No record overtakes another, whether or not the broker remembers the producer: a partition has
// one batch in flight at most (see BatchGate), and a refused batch ends the producer before the
// next one leaves. And a record counts as confirmed only with the offset at which it was written.
class Producer : private Client::Reports {
 public:
  static constexpr size_t kMaxTopics = ProducerTopics::kMaxTopics;

  // Transactional if `properties` has a transactional.id. With no `listener` it is only for
  // SendAlone(), and goes on after a refusal.
  static absl::StatusOr<std::unique_ptr<Producer>> Create(ProducerContext& context,
                                                          const Properties& properties,
                                                          DeliveryListener* listener);
  ~Producer() override;

  absl::Status InitTransactions();
  absl::StatusOr<Admission> Admit(const EncodedRecord& record);
  absl::StatusOr<bool> Offer(const EncodedRecord& record, Ticket ticket);
  // Of an admitted record.
  int32_t PartitionOf(const EncodedRecord& record) {
    return topics_->Find(record.topic)->ChoosePartition(record, WireBytes(record));
  }
  int32_t PartitionsOf(absl::string_view topic) {
    return topics_->Find(topic)->rules.facts.partitions;
  }
  absl::Status SendAlone(const EncodedRecord& record);
  absl::Status Poll(absl::Duration timeout, bool flush);
  absl::Status Commit();
  bool holds_back() const { return held_back_records_ > 0; }
  size_t partitions_in_use() const { return partitions_in_use_; }
  bool is_far() const { return is_far_.value_or(false); }

 private:
  // The record that SendAlone() waits for.
  struct LoneRecord {
    bool has_timestamp = false;
    std::optional<absl::Status> outcome;
  };

  Producer(ProducerContext& context, DeliveryListener* listener);

  void OnDelivery(rd_kafka_message_t& message) override;
  void OnThrottle(absl::Duration pause) override;
  void OnFailure(const rd_kafka_message_t& message, ProducerTopic& topic, Ticket ticket);
  rd_kafka_resp_err_t TransactionError();
  void LowerAssumedLimit(const ProducerTopic& topic, size_t refused_bytes);
  bool MayHandOver(const ProducerTopic& topic, int32_t partition, size_t size_bytes);
  absl::Status HandOver(ProducerTopic& topic, int32_t partition, const EncodedRecord& record,
                        Ticket ticket, size_t size_bytes);
  absl::Status ReleaseHeldBack();
  absl::Status Watch();
  absl::Status TransactionStatus(rd_kafka_error_t* error, absl::string_view what);

  ProducerContext& context_;
  DeliveryListener* listener_;
  BatchGate::Batching batching_;
  bool transactional_ = false;
  bool in_transaction_ = false;
  bool closing_ = false;
  std::optional<bool> is_far_;  // Once it is false, it stays so.
  absl::Time now_;              // This and the next as of the last poll.
  int64_t wall_time_ms_;
  absl::Time next_watch_;
  absl::Status failure_;
  std::optional<rd_kafka_resp_err_t> transaction_error_;
  size_t unconfirmed_bytes_ = 0;  // Of keys and values, those held back too.
  size_t handed_over_records_ = 0;
  size_t held_back_records_ = 0;
  size_t partitions_in_use_ = 0;
  size_t refused_bytes_ = 0;
  int64_t position_offset_ = -1;
  absl::Time last_report_;
  std::optional<LoneRecord> lone_;
  // The partitions that have become idle with records held back.
  std::vector<std::pair<ProducerTopic*, int32_t>> releasable_;
  std::vector<EncodedHeader> released_headers_;
  HeaderLists header_lists_;
  // The values that librdkafka has no copy of, and reads until it reports on them.
  std::map<Ticket, std::shared_ptr<const void>> lent_values_;
  // Destroyed from the last to the first, as librdkafka demands.
  std::unique_ptr<Client> client_;
  QueueHandle reports_;
  std::unique_ptr<ProducerTopics> topics_;
};

}  // namespace walpost
