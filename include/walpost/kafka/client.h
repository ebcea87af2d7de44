#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/config/options.h"

namespace walpost {

struct TopicDeleter {
  void operator()(rd_kafka_topic_t* topic) const { rd_kafka_topic_destroy(topic); }
};
using TopicHandle = std::unique_ptr<rd_kafka_topic_t, TopicDeleter>;

struct QueueDeleter {
  void operator()(rd_kafka_queue_t* queue) const { rd_kafka_queue_destroy(queue); }
};
using QueueHandle = std::unique_ptr<rd_kafka_queue_t, QueueDeleter>;

// How long one blocking call to the brokers may last. Short, so that a stop request, or a database
// that wants to shut down, is noticed while Kafka is away.
inline constexpr absl::Duration kBrokerCall = absl::Seconds(2);

inline int Milliseconds(absl::Duration duration) {
  return static_cast<int>(absl::ToInt64Milliseconds(duration));
}

// What the clients of one connector have learnt about the brokers. Any thread may call.
class BrokerHealth {
 public:
  void Report(absl::string_view trouble);
  void ReportLoginFailure(absl::string_view trouble);
  void ReportAnswer();

  std::string trouble() const;
  // A refused login or certificate. Once a broker has answered, that counts as an outage instead.
  absl::Status login_failure() const;

 private:
  mutable std::mutex mutex_;
  std::string trouble_;
  absl::Status login_failure_;
  bool answered_ = false;
};

// One librdkafka handle. One thread. Its topics and queues must not outlive it.
class Client {
 public:
  class Reports {
   public:
    virtual ~Reports() = default;
    // The message is freed right afterwards, so its parts may be taken.
    virtual void OnDelivery(rd_kafka_message_t& message) = 0;
    // A broker asks for a pause, because a quota is exceeded.
    virtual void OnThrottle(absl::Duration pause) = 0;
  };

  // A producer passes `reports`; a consumer passes null.
  static absl::StatusOr<std::unique_ptr<Client>> Create(const Properties& properties,
                                                        Reports* reports, BrokerHealth& health);
  ~Client();

  rd_kafka_t* get() const { return handle_; }
  BrokerHealth& health() const { return health_; }

  // `opaque` comes back with each delivery report.
  absl::StatusOr<TopicHandle> OpenTopic(const std::string& name, void* opaque = nullptr) const;

  // The error for a call that the brokers did not answer: NoAnswer, unless they refuse us.
  absl::Status Unanswered(absl::string_view what) const;

 private:
  Client(Reports* reports, BrokerHealth& health) : reports_(reports), health_(health) {}

  Reports* reports_;
  BrokerHealth& health_;
  rd_kafka_t* handle_ = nullptr;
};

// A consumer that exists only while it is in use, since each has threads and connections.
class LazyClient {
 public:
  LazyClient(Properties properties, const Clock& clock, BrokerHealth& health)
      : properties_(std::move(properties)), clock_(clock), health_(health) {}

  // Valid until one of the next two is called.
  absl::StatusOr<const Client*> Get();
  void Drop() { client_.reset(); }
  void DropIfUnused() {
    if (client_ && clock_.Now() >= expiry_) Drop();
  }

 private:
  Properties properties_;
  const Clock& clock_;
  BrokerHealth& health_;
  std::unique_ptr<Client> client_;
  absl::Time expiry_;
};

// Repeats `call` while it has no answer, for a few seconds or until a stop is requested.
absl::Status RetryUntilDeadline(const Clock& clock, absl::FunctionRef<absl::Status()> call);

}  // namespace walpost
