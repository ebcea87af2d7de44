#pragma once

#include <memory>
#include <string>

#include "walpost/kafka/admin.h"
#include "walpost/kafka/client.h"
#include "walpost/kafka/producer.h"
#include "walpost/ports/journal_store.h"
#include "walpost/ports/record_sink.h"

namespace walpost {

// The sink on librdkafka. One thread.
class KafkaSink : public RecordSink, public JournalStore {
 public:
  // A setting that librdkafka cannot take is a config fault. Nothing connects yet.
  static absl::StatusOr<std::unique_ptr<KafkaSink>> Create(const Settings& settings,
                                                           const Clock& clock);

  absl::Status Open(DeliveryListener* listener, Transactions transactions) override;
  void Close() override { producer_.reset(); }
  absl::Status Admit(const EncodedRecord& record) override { return producer_->Admit(record); }
  absl::StatusOr<bool> Offer(const EncodedRecord& record, Ticket ticket) override {
    return producer_->Offer(record, ticket);
  }
  absl::Status Poll(absl::Duration timeout, bool flush) override;
  absl::Status Commit() override { return producer_->Commit(); }
  absl::StatusOr<size_t> Ensure(OwnTopic topic) override;
  absl::Status Read(const std::string& topic, int64_t tail, Visitor visitor) override;
  absl::Status Write(const JournalEntry& entry) override;
  std::string Trouble() const override { return health_.trouble(); }

  // Never creates the topic. NotFound if it does not exist.
  absl::StatusOr<TopicFacts> Describe(const std::string& topic);
  absl::StatusOr<BrokerFacts> DescribeBroker();
  // Empty if no broker answers in time.
  std::string ClusterId(absl::Duration timeout);

  // A consumer for reading much. It must not outlive the sink.
  absl::StatusOr<std::unique_ptr<Client>> OpenScanner();

 private:
  KafkaSink(const Settings& settings, const Clock& clock, Properties common)
      : settings_(settings), clock_(clock), common_(std::move(common)) {}

  Properties ProducerProperties() const;
  Properties ConsumerProperties() const;
  absl::StatusOr<const Client*> Consumer();

  const Settings& settings_;
  const Clock& clock_;
  Properties common_;
  BrokerHealth health_;
  std::unique_ptr<Producer> producer_;
  std::unique_ptr<Client> consumer_;
  absl::Time consumer_expiry_;
};

// Why the position cannot be kept in a topic like this, if it cannot.
absl::Status CheckPositionTopic(const std::string& name, const TopicFacts& facts);

}  // namespace walpost
