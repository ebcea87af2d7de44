#include "walpost/kafka/client.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/backoff.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr absl::Duration kRetryFor = absl::Seconds(10);
constexpr absl::Duration kUnusedClientLife = absl::Seconds(10);
constexpr int kSyslogWarning = 4;

// Connections that a restarting broker cuts also fail in the middle of a login; those are outages.
bool IsRefusedLogin(int code, absl::string_view reason) {
  const auto says = [&](absl::string_view part) { return absl::StrContains(reason, part); };
  // This error does not say whether the OAuth server refused or is down. The log line does.
  if (says("Failed to acquire SASL OAUTHBEARER token")) return false;
  if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION)
    return !says("Local: Broker transport failure") && !says("Local: Timed out");
  return code == RD_KAFKA_RESP_ERR__SSL && (says("certificate") || says("unknown ca"));
}

// librdkafka ends the line with the HTTP status, or with -1 if there was no answer.
bool IsRefusedToken(absl::string_view facility, absl::string_view line) {
  const auto ends_with = [&](absl::string_view status) { return absl::EndsWith(line, status); };
  return facility == "OIDC" && (ends_with("(400)") || ends_with("(401)") || ends_with("(403)"));
}

}  // namespace

void BrokerHealth::Report(absl::string_view trouble) {
  const std::lock_guard lock(mutex_);
  trouble_ = std::string(trouble);
}

void BrokerHealth::ReportLoginFailure(absl::string_view trouble) {
  const std::lock_guard lock(mutex_);
  if (answered_) return;
  login_failure_ = absl::PermissionDeniedError(
      absl::StrCat("cannot log in to Kafka: ", trouble,
                   ". Check the sasl.* and ssl.* settings and the broker's host name"));
}

void BrokerHealth::ReportAnswer() {
  const std::lock_guard lock(mutex_);
  answered_ = true;
  trouble_.clear();
  login_failure_ = absl::OkStatus();
}

std::string BrokerHealth::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

absl::Status BrokerHealth::login_failure() const {
  const std::lock_guard lock(mutex_);
  return login_failure_;
}

absl::StatusOr<std::unique_ptr<Client>> Client::Create(const Properties& properties,
                                                       Reports* reports, BrokerHealth& health) {
  std::unique_ptr<Client> client(new Client(reports, health));
  std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> conf(rd_kafka_conf_new(),
                                                                          rd_kafka_conf_destroy);
  std::array<char, 512> error{};
  for (const auto& [name, value] : properties) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK) {
      return absl::InvalidArgumentError(
          absl::StrCat("the Kafka setting ", name, ": ", error.data()));
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), client.get());
  rd_kafka_conf_set_log_cb(
      conf.get(), [](const rd_kafka_t* handle, int level, const char* facility, const char* text) {
        LogDebug("librdkafka: ", text);
        auto* self = static_cast<Client*>(rd_kafka_opaque(handle));
        if (level > kSyslogWarning || self == nullptr) return;
        self->health_.Report(text);
        if (IsRefusedToken(facility, text)) self->health_.ReportLoginFailure(text);
      });
  rd_kafka_conf_set_error_cb(conf.get(),
                             [](rd_kafka_t* /*handle*/, int code, const char* reason, void* self) {
                               if (IsRefusedLogin(code, reason))
                                 static_cast<Client*>(self)->health_.ReportLoginFailure(reason);
                             });
  if (reports != nullptr) {
    rd_kafka_conf_set_dr_msg_cb(conf.get(), [](rd_kafka_t* /*handle*/,
                                               const rd_kafka_message_t* message, void* self) {
      static_cast<Client*>(self)->reports_->OnDelivery(*const_cast<rd_kafka_message_t*>(message));
    });
    rd_kafka_conf_set_throttle_cb(conf.get(), [](rd_kafka_t* /*handle*/, const char* /*broker*/,
                                                 int32_t /*id*/, int pause_ms, void* self) {
      static_cast<Client*>(self)->reports_->OnThrottle(absl::Milliseconds(pause_ms));
    });
  }
  client->handle_ = rd_kafka_new(reports != nullptr ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER,
                                 conf.get(), error.data(), error.size());
  if (client->handle_ == nullptr)
    return absl::InvalidArgumentError(absl::StrCat("the Kafka settings: ", error.data()));
  [[maybe_unused]] const rd_kafka_conf_t* owned_by_handle = conf.release();
  return client;
}

Client::~Client() {
  if (handle_ != nullptr) rd_kafka_destroy(handle_);
}

absl::StatusOr<TopicHandle> Client::OpenTopic(const std::string& name, void* opaque) const {
  rd_kafka_topic_conf_t* conf = rd_kafka_default_topic_conf_dup(handle_);
  rd_kafka_topic_conf_set_opaque(conf, opaque);
  TopicHandle topic(rd_kafka_topic_new(handle_, name.c_str(), conf));
  if (topic) return topic;
  return EventFault("cannot use the topic ", name, ": ", rd_kafka_err2str(rd_kafka_last_error()));
}

absl::Status Client::Unanswered(absl::string_view what) const {
  rd_kafka_poll(handle_, 0);
  if (absl::Status refused = health_.login_failure(); !refused.ok()) return refused;
  const std::string trouble = health_.trouble();
  return NoAnswer("Kafka does not answer ", what, trouble.empty() ? "" : ": ", trouble);
}

absl::StatusOr<const Client*> LazyClient::Get() {
  expiry_ = clock_.Now() + kUnusedClientLife;
  if (client_) {
    rd_kafka_poll(client_->get(), 0);
  } else {
    ASSIGN_OR_RETURN(client_, Client::Create(properties_, /*reports=*/nullptr, health_));
  }
  return client_.get();
}

absl::Status RetryUntilDeadline(const Clock& clock, absl::FunctionRef<absl::Status()> call) {
  const absl::Time deadline = clock.Now() + kRetryFor;
  for (Backoff backoff(clock, absl::Milliseconds(10), absl::Milliseconds(50));; backoff.Sleep()) {
    absl::Status status = call();
    if (Classify(status) != Fault::kNoAnswer || clock.Now() >= deadline || clock.stop_requested())
      return status;
  }
}

}  // namespace walpost
