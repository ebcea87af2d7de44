#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "walpost/base/stoppable_clock.h"
#include "walpost/config/settings.h"
#include "walpost/kafka/client.h"
#include "walpost/ports/signal_channel.h"

namespace walpost {

// Debezium's Kafka channel: those records in partition 0 of the signal topic whose key is the topic
// prefix. A thread of its own reads them. It joins no group and commits no offset.
class SignalTopic : public SignalChannel {
 public:
  // A setting that librdkafka cannot take is a config fault. Nothing connects yet.
  static absl::StatusOr<std::unique_ptr<SignalTopic>> Create(const Settings& settings,
                                                             const Clock& clock);
  ~SignalTopic() override { Close(); }

  absl::Status Probe() override;
  void Open(int64_t offset) override;
  void Close() final;
  Batch Take() override;
  bool HasMessage() override;
  void Release() override {}

 private:
  SignalTopic(const Settings& settings, const Clock& clock, KafkaLogin login);

  void Run(int64_t offset);
  absl::Status Read(int64_t& offset);
  absl::StatusOr<int64_t> FindDebeziumsOffset();
  void Hand(int64_t next_offset, const rd_kafka_message_t* message);
  bool IsFull();

  const Settings& settings_;
  StoppableClock clock_;
  const Properties consumer_;
  Brokers brokers_;
  std::mutex mutex_;
  Batch arrived_;              // Guarded by mutex_.
  int64_t taken_offset_ = -1;  // Where `arrived_` starts.
  std::thread thread_;
};

}  // namespace walpost
