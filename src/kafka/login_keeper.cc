#include "walpost/kafka/login_keeper.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "walpost/base/backoff.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/config/credentials.h"

namespace walpost {
namespace {

// librdkafka repeats an error only every 30 s, however often it happens.
constexpr absl::Duration kDoubtFor = absl::Seconds(35);
constexpr absl::Duration kTicketRenewal = absl::Minutes(10);

absl::Status SetToken(rd_kafka_t* handle, const AccessToken& token, const Properties& extensions,
                      const Clock& clock) {
  if (token.lifetime <= absl::ZeroDuration())
    return absl::PermissionDeniedError(
        "the token has expired; check its source and this host's clock");
  std::vector<const char*> words;
  for (const auto& [name, value] : extensions)
    words.insert(words.end(), {name.c_str(), value.c_str()});
  const int64_t expiry_ms = clock.WallTimeUs() / 1000 + absl::ToInt64Milliseconds(token.lifetime);
  // The principal only labels the token. librdkafka's reason can quote a part of it.
  std::array<char, 256> reason{};
  if (rd_kafka_oauthbearer_set_token(handle, token.value.c_str(), expiry_ms, "walpost",
                                     words.data(), words.size(), reason.data(),
                                     reason.size()) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "librdkafka refuses the token, or one of the extension_ options");
}

}  // namespace

KafkaLogin Brokers::ReadLogin(const Clock& clock) {
  KafkaSettings fresh = {.client = settings_.client, .identity_limits = settings_.identity_limits};
  for (const std::string layer : {"ssl.", "sasl."}) {
    if (settings_.credentials == nullptr) break;
    const Credentials::Reading reading =
        settings_.credentials->Read(settings_.client_prefix + layer, clock);
    for (const auto& [key, value] : reading.values) fresh.client[layer + key] = value;
  }
  const absl::StatusOr<KafkaLogin> login = ToLibrdkafka(fresh);
  const std::lock_guard lock(mutex_);
  if (std::exchange(login_fault_, login.status()) != login.status() && !login.ok())
    LogWarning("keeping the Kafka login that was read before: ", login.status().message());
  if (login.ok()) login_ = *login;
  return login_;
}

void Brokers::Report(absl::string_view trouble) {
  const std::lock_guard lock(mutex_);
  trouble_ = std::string(trouble);
}

void Brokers::ReportRenewal(const absl::Status& outcome) {
  const std::lock_guard lock(mutex_);
  renewal_ = Annotate(outcome, "cannot log in");
}

void Brokers::ReportAnswer() {
  answered_ = true;
  Report("");
}

std::string Brokers::trouble() const {
  const std::lock_guard lock(mutex_);
  return renewal_.ok() ? trouble_ : std::string(renewal_.message());
}

LoginKeeper::LoginKeeper(Brokers& brokers)
    : brokers_(brokers), login_(brokers.ReadLogin(brokers.clock())) {
  // A client waits for its first token, but would try at once without a ticket.
  if (login_.kerberos) renewal_ = RenewKerberosTicket(*login_.kerberos, brokers.clock());
}

void LoginKeeper::Start(rd_kafka_t* handle) {
  handle_ = handle;
  if (login_.fetch_token || login_.kerberos) thread_ = std::thread(&LoginKeeper::Loop, this);
}

void LoginKeeper::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void LoginKeeper::NoteFailure(const absl::Status& refusal) {
  if (stopping_ || login_.properties.at("security.protocol") == "plaintext") return;
  const std::lock_guard lock(mutex_);
  if (!refusal.ok() || Now() >= doubt_until_) refusal_ = refusal;
  if (std::exchange(doubt_until_, Now() + kDoubtFor) <= Now()) wake_.notify_one();
  if (!thread_.joinable()) thread_ = std::thread(&LoginKeeper::Loop, this);
}

void LoginKeeper::NoteAnswer() {
  const std::lock_guard lock(mutex_);
  refusal_ = absl::OkStatus();
}

bool LoginKeeper::CheckOutdated() {
  if (!brokers_.ReadLogin(brokers_.clock()).FitsClientOf(login_)) outdated_ = true;
  return outdated_;
}

absl::Status LoginKeeper::failure() const {
  const std::lock_guard lock(mutex_);
  return !renewal_.ok() || Now() >= doubt_until_ ? renewal_ : refusal_;
}

absl::StatusOr<absl::Duration> LoginKeeper::Renew(const KafkaLogin& login) {
  if (login.kerberos) {
    RETURN_IF_ERROR(RenewKerberosTicket(*login.kerberos, *this));
    return kTicketRenewal;
  }
  if (!login.fetch_token) return absl::InfiniteDuration();
  ASSIGN_OR_RETURN(const AccessToken token, login.fetch_token(*this));
  RETURN_IF_ERROR(SetToken(handle_, token, login.extensions, *this));
  return std::max(token.lifetime * 0.8, absl::Seconds(1));
}

void LoginKeeper::Loop() {
  Backoff backoff(*this, absl::Seconds(1), absl::Seconds(4));
  absl::Time renew_at = Now();
  std::unique_lock lock(mutex_);
  for (bool first = true; !stopping_; first = false) {
    const bool doubts = Now() < doubt_until_;
    // A token that a broker refuses may have been revoked.
    const bool renews = Now() >= renew_at || (doubts && !refusal_.ok());
    const bool lacked_ticket = login_.kerberos && !renewal_.ok();
    lock.unlock();
    const KafkaLogin login = first && !doubts ? login_ : brokers_.ReadLogin(*this);
    // A client whose connections work is left alone, whatever has changed.
    if (doubts && !login.FitsClientOf(login_)) outdated_ = true;
    const absl::StatusOr<absl::Duration> rest = renews ? Renew(login) : renew_at - Now();
    if (renews && !stopping_) brokers_.ReportRenewal(rest.status());
    // The refusals that it has met for want of a ticket must not be held against the new one.
    if (lacked_ticket && rest.ok() && !brokers_.have_answered()) outdated_ = true;
    lock.lock();
    renewal_ = rest.status();
    renew_at = Now() + rest.value_or(absl::ZeroDuration());
    if (Now() < doubt_until_ || !rest.ok()) {
      wake_.wait_for(lock, absl::ToChronoMicroseconds(backoff.Next()),
                     [&] { return stopping_.load(); });
      continue;
    }
    backoff.Reset();
    wake_.wait_for(lock, absl::ToChronoMicroseconds(std::min(*rest, absl::Hours(24))),
                   [&] { return stopping_ || Now() < doubt_until_; });
  }
}

}  // namespace walpost
