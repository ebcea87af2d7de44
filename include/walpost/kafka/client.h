#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/config/options.h"
#include "walpost/kafka/login_keeper.h"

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
                                                        Reports* reports, Brokers& brokers);
  ~Client();

  rd_kafka_t* get() const { return handle_; }
  void NoteAnswer() const;
  // An outage once the client has lost a connection and the credentials are no longer its own.
  absl::Status CheckCredentials() const;
  bool is_refused() const { return !keeper_->failure().ok(); }

  // `opaque` comes back with each delivery report.
  absl::StatusOr<TopicHandle> OpenTopic(const std::string& name, void* opaque = nullptr) const;

  // The error for a call that the brokers did not answer: NoAnswer, unless they refuse the
  // connector's first login, or the client must be replaced.
  absl::Status Unanswered(absl::string_view what) const;

 private:
  Client(Reports* reports, Brokers& brokers)
      : reports_(reports), brokers_(brokers), keeper_(std::make_unique<LoginKeeper>(brokers)) {}

  void SetCallbacks(rd_kafka_conf_t* conf);

  Reports* reports_;
  Brokers& brokers_;
  const std::unique_ptr<LoginKeeper> keeper_;
  rd_kafka_t* handle_ = nullptr;
};

// A consumer that exists only while it is in use, since each has threads and connections.
class LazyClient {
 public:
  LazyClient(Properties properties, const Clock& clock, Brokers& brokers)
      : properties_(std::move(properties)), clock_(clock), brokers_(brokers) {}

  // Valid until one of these three is called.
  absl::StatusOr<const Client*> Get();
  void Drop() { client_.reset(); }
  void DropIfUnused() {
    if (client_ && clock_.Now() >= expiry_) Drop();
  }

 private:
  Properties properties_;
  const Clock& clock_;
  Brokers& brokers_;
  std::unique_ptr<Client> client_;
  absl::Time expiry_;
};

// Repeats `call` while it has no answer, for a few seconds or until a stop is requested.
absl::Status RetryUntilDeadline(const Clock& clock, absl::FunctionRef<absl::Status()> call);

}  // namespace walpost
