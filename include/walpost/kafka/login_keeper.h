// Keeps clients logged in while their credentials are rotated.
#pragma once

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/config/settings.h"
#include "walpost/kafka/client_config.h"

namespace walpost {

// What the clients of one connector share: their login, and what they have learnt about the
// brokers. Any thread may call.
class Brokers {
 public:
  // `login` is what `settings` mapped to when they were loaded.
  Brokers(const KafkaSettings& settings, KafkaLogin login, const Clock& clock)
      : settings_(settings), clock_(clock), login_(std::move(login)) {}

  // Reads the providers and the stores again. If that fails, it is the last login that could be
  // read.
  KafkaLogin ReadLogin(const Clock& clock);

  void Report(absl::string_view trouble);
  // The lack of a token or a ticket is shown ahead of what librdkafka goes on to say because of it.
  void ReportRenewal(const absl::Status& outcome);
  void ReportAnswer();
  std::string trouble() const;
  bool have_answered() const { return answered_; }
  const Clock& clock() const { return clock_; }

 private:
  const KafkaSettings& settings_;
  const Clock& clock_;
  std::atomic<bool> answered_ = false;
  mutable std::mutex mutex_;
  KafkaLogin login_;
  absl::Status login_fault_;
  absl::Status renewal_;
  std::string trouble_;
};

// Gives one client its tokens and tickets, and finds out whether it needs other credentials than
// those it was made with. That takes requests to servers, so it has a thread, from when there is
// first something to do. Its methods are for the client's thread.
class LoginKeeper final : private Clock {
 public:
  explicit LoginKeeper(Brokers& brokers);
  ~LoginKeeper() override { Stop(); }

  // To make the client with.
  const KafkaLogin& login() const { return login_; }
  // `handle` must last until Stop().
  void Start(rd_kafka_t* handle);
  void Stop();

  // A connection has failed, so there will be a new one. `refusal` is OK unless a broker has
  // refused the login or the certificate.
  void NoteFailure(const absl::Status& refusal);
  void NoteAnswer();

  // Whether the client must be replaced to log in with the present credentials.
  bool is_outdated() const { return outdated_; }
  // The same, without waiting for the thread to find out.
  bool CheckOutdated();
  // Why there is no token or ticket, or else the recent refusal, if any.
  absl::Status failure() const;

 private:
  // The thread's clock. A connector that stops still needs its login, to flush.
  absl::Time Now() const override { return brokers_.clock().Now(); }
  int64_t WallTimeUs() const override { return brokers_.clock().WallTimeUs(); }
  void Sleep(absl::Duration duration) const override { brokers_.clock().Sleep(duration); }
  bool stop_requested() const override { return stopping_; }

  void Loop();
  // Returns how long the new token or ticket may be left alone.
  absl::StatusOr<absl::Duration> Renew(const KafkaLogin& login);

  Brokers& brokers_;
  const KafkaLogin login_;
  rd_kafka_t* handle_ = nullptr;
  std::atomic<bool> outdated_ = false;
  std::atomic<bool> stopping_ = false;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  absl::Time doubt_until_ = absl::InfinitePast();
  absl::Status refusal_;
  absl::Status renewal_;
  std::thread thread_;
};

}  // namespace walpost
