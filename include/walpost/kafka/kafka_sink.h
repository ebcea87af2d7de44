#pragma once

#include <memory>
#include <string>

#include "walpost/kafka/admin.h"
#include "walpost/kafka/client.h"
#include "walpost/kafka/producer.h"
#include "walpost/ports/journal_store.h"
#include "walpost/ports/record_sink.h"

namespace walpost {

// The engine's two ports to Kafka, on librdkafka. One thread.
class KafkaSink : public RecordSink, public JournalStore {
 public:
  // A setting that librdkafka cannot take is a config fault. Nothing connects yet.
  static absl::StatusOr<std::unique_ptr<KafkaSink>> Create(const Settings& settings,
                                                           const Clock& clock);

  absl::Status Open(DeliveryListener* listener, Transactions transactions) override;
  void Close() override;
  absl::StatusOr<Admission> Admit(const EncodedRecord& record) override {
    return producer_->Admit(record);
  }
  absl::StatusOr<bool> Offer(const EncodedRecord& record, Ticket ticket) override {
    return producer_->Offer(record, ticket);
  }
  absl::Status SendAlone(const EncodedRecord& record) override;
  absl::Status Poll(absl::Duration timeout, bool flush) override;
  absl::Status Commit() override { return producer_->Commit(); }
  bool HoldsBack() const override { return producer_->holds_back(); }
  size_t PartitionsInUse() const override { return producer_->partitions_in_use(); }
  bool IsFar() const override { return producer_->is_far(); }
  absl::Time ThrottledUntil() const override { return context_.throttle.until(); }
  std::string Trouble() const override { return brokers_.trouble(); }

  absl::StatusOr<size_t> Ensure(OwnTopic topic) override;
  absl::Status Read(const std::string& topic, int64_t tail, Visitor visitor) override;
  absl::Status Write(const JournalEntry& entry) override { return WriteAll({&entry, 1}); }
  absl::Status WriteAll(std::span<const JournalEntry> entries) override;

  // Never creates the topic. NotFound if it does not exist.
  absl::StatusOr<TopicFacts> Describe(const std::string& topic);
  absl::StatusOr<BrokerFacts> DescribeBroker();
  // Empty if no broker answers in time.
  std::string ClusterId(absl::Duration timeout);

  // A consumer for reading much. It must not outlive the sink.
  absl::StatusOr<std::unique_ptr<Client>> OpenScanner(Properties overrides = {});

 private:
  KafkaSink(const Settings& settings, const Clock& clock, KafkaLogin login);

  absl::Status CreateOwnTopic(OwnTopic topic, const std::string& name);

  const Settings& settings_;
  const Clock& clock_;
  Properties common_;
  Brokers brokers_;
  LazyClient consumer_;
  LazyClient topic_creator_;
  ProducerContext context_;
  bool transactional_ = false;
  std::unique_ptr<Producer> producer_;
  // Without transactions, SendAlone() has a producer of its own, which a refusal does not end.
  std::unique_ptr<Producer> lone_producer_;
  absl::Time lone_producer_expiry_;
};

}  // namespace walpost
