#include "walpost/kafka/client.h"

#include <linux/memfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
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
constexpr int kWaitsRoundUpSince = 0x020400ff;
constexpr uint64_t kMainThreadSlackNs = 3'000'000;
constexpr uint64_t kUsualSlackNs = 50'000;

// Connections that a restarting broker cuts also fail in the middle of a login; those are outages.
bool IsRefusedLogin(int code, absl::string_view reason) {
  const auto says = [&](absl::string_view part) { return absl::StrContains(reason, part); };
  if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION)
    return !says("Local: Broker transport failure") && !says("Local: Timed out");
  return code == RD_KAFKA_RESP_ERR__SSL && (says("certificate") || says("unknown ca"));
}

absl::Status RefusalOf(int code, absl::string_view reason) {
  if (!IsRefusedLogin(code, reason)) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      reason, absl::StrContains(reason, "No worthy mechs found")
                  ? ". For Kerberos, install libsasl2-modules-gssapi-mit"
                  : ". Check the sasl.* and ssl.* settings and the broker's host name"));
}

rd_kafka_resp_err_t OnThreadStart(rd_kafka_t* /*handle*/, rd_kafka_thread_type_t type,
                                  const char* /*name*/, void* kerberos) {
  if (kerberos != nullptr) UseKerberosIdentity(*static_cast<const KerberosIdentity*>(kerberos));
  // The main thread rounds each wait down to a millisecond and spins for the rest, which is most of
  // what an idle client costs. With this slack the kernel often wakes it after the deadline. The
  // brokers' threads would inherit the slack, and must be punctual.
  if (rd_kafka_version() < kWaitsRoundUpSince)
    prctl(PR_SET_TIMERSLACK, type == RD_KAFKA_THREAD_MAIN ? kMainThreadSlackNs : kUsualSlackNs);
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

// Each thread of librdkafka's makes its logins as `kerberos`, which is null or must outlast them.
void PrepareThreads(rd_kafka_conf_t* conf, const KerberosIdentity* kerberos) {
  constexpr auto kOnNew = [](rd_kafka_t* handle, const rd_kafka_conf_t* /*conf*/, void* opaque,
                             char* /*error*/, size_t /*size*/) {
    return rd_kafka_interceptor_add_on_thread_start(handle, "walpost", OnThreadStart, opaque);
  };
  rd_kafka_conf_interceptor_add_on_new(conf, "walpost", kOnNew,
                                       const_cast<KerberosIdentity*>(kerberos));
}

}  // namespace

void Client::SetCallbacks(rd_kafka_conf_t* conf) {
  rd_kafka_conf_set_opaque(conf, this);
  rd_kafka_conf_set_log_cb(
      conf, [](const rd_kafka_t* handle, int level, const char* /*facility*/, const char* text) {
        LogDebug("librdkafka: ", text);
        auto* self = static_cast<Client*>(rd_kafka_opaque(handle));
        if (level <= kSyslogWarning && self != nullptr) self->brokers_.Report(text);
      });
  rd_kafka_conf_set_error_cb(
      conf, [](rd_kafka_t* /*handle*/, int code, const char* reason, void* self) {
        static_cast<Client*>(self)->keeper_->NoteFailure(RefusalOf(code, reason));
      });
  const KafkaLogin& login = keeper_->login();
  PrepareThreads(conf, login.kerberos ? &*login.kerberos : nullptr);
  // The keeper sets tokens unasked, since this is called only while the client is being polled.
  if (login.fetch_token)
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, [](rd_kafka_t*, const char*, void*) {});
  if (reports_ == nullptr) return;
  rd_kafka_conf_set_dr_msg_cb(
      conf, [](rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* self) {
        static_cast<Client*>(self)->reports_->OnDelivery(*const_cast<rd_kafka_message_t*>(message));
      });
  rd_kafka_conf_set_throttle_cb(conf, [](rd_kafka_t* /*handle*/, const char* /*broker*/,
                                         int32_t /*id*/, int pause_ms, void* self) {
    static_cast<Client*>(self)->reports_->OnThrottle(absl::Milliseconds(pause_ms));
  });
}

absl::StatusOr<std::unique_ptr<Client>> Client::Create(const Properties& properties,
                                                       Reports* reports, Brokers& brokers) {
  std::unique_ptr<Client> client(new Client(reports, brokers));
  const KafkaLogin& login = client->keeper_->login();
  Properties all = properties;
  all.insert(login.properties.begin(), login.properties.end());
  // Older librdkafka sends intermediate certificates only if it reads them from a file, which it
  // does as the client is made. The archive's glibc has no function for this system call.
  const int chain =
      login.chain.empty()
          ? -1
          : static_cast<int>(syscall(SYS_memfd_create, "certificate-chain", MFD_CLOEXEC));
  const absl::Cleanup close_chain = [chain] {
    if (chain >= 0) close(chain);
  };
  if (!login.chain.empty()) {
    if (chain < 0 ||
        write(chain, login.chain.data(), login.chain.size()) != std::ssize(login.chain))
      return absl::ErrnoToStatus(errno, "cannot hold the client's certificate chain in memory");
    all["ssl.certificate.location"] = absl::StrCat("/proc/self/fd/", chain);
  }
  std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> conf(rd_kafka_conf_new(),
                                                                          rd_kafka_conf_destroy);
  std::array<char, 512> error{};
  for (const auto& [name, value] : all) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK) {
      return absl::InvalidArgumentError(
          absl::StrCat("the Kafka setting ", name, ": ", error.data()));
    }
  }
  client->SetCallbacks(conf.get());
  client->handle_ = rd_kafka_new(reports != nullptr ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER,
                                 conf.get(), error.data(), error.size());
  if (client->handle_ == nullptr) {
    // Settings that have worked fail while a certificate has been renewed and its key not yet.
    const std::string text = absl::StrCat("the Kafka settings: ", error.data());
    return brokers.have_answered() ? Outage(text) : absl::InvalidArgumentError(text);
  }
  [[maybe_unused]] const rd_kafka_conf_t* owned_by_handle = conf.release();
  client->keeper_->Start(client->handle_);
  return client;
}

Client::~Client() {
  keeper_->Stop();
  if (handle_ != nullptr) rd_kafka_destroy(handle_);
}

void Client::NoteAnswer() const {
  keeper_->NoteAnswer();
  brokers_.ReportAnswer();
}

absl::Status Client::CheckCredentials() const {
  return keeper_->is_outdated() ? Outage("there are new credentials for Kafka") : absl::OkStatus();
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
  const absl::Status failure = Annotate(keeper_->failure(), "cannot log in to Kafka");
  if (Classify(failure) == Fault::kFatal && !brokers_.have_answered() && !keeper_->CheckOutdated())
    return absl::PermissionDeniedError(failure.message());
  RETURN_IF_ERROR(CheckCredentials());
  if (!failure.ok()) return NoAnswer(failure.message());
  const std::string trouble = brokers_.trouble();
  return NoAnswer("Kafka does not answer ", what, trouble.empty() ? "" : ": ", trouble);
}

absl::StatusOr<const Client*> LazyClient::Get() {
  if (client_) {
    rd_kafka_poll(client_->get(), 0);
    // A standby's client may have been refused days ago, with credentials of that time.
    if (client_->is_refused()) DropIfUnused();
  }
  expiry_ = clock_.Now() + kUnusedClientLife;
  if (!client_ || !client_->CheckCredentials().ok()) {
    ASSIGN_OR_RETURN(client_, Client::Create(properties_, /*reports=*/nullptr, brokers_));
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
