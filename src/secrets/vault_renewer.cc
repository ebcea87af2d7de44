#include "walpost/secrets/vault_renewer.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/numbers.h"

namespace walpost {
namespace {

constexpr absl::Duration kRenewerTick = absl::Seconds(5);
constexpr absl::Duration kLongestBetweenRenewals = absl::Minutes(10);

struct KeptToken {
  WebRequest renewal;
  absl::Time due = absl::InfinitePast();
};

struct KeptTokens {
  static KeptTokens& OfProcess() {
    static auto& tokens = *new KeptTokens;
    return tokens;
  }

  std::mutex mutex;
  std::map<std::string, KeptToken> by_provider;
};

// Returns the time until the next renewal. A failure is left for the next read to report.
absl::Duration RenewVaultToken(const WebRequest& renewal, const Clock& clock) {
  const absl::StatusOr<WebReply> reply = Fetch(renewal, clock);
  if (!reply.ok() || reply->is_transient()) return kRenewerTick;
  const absl::StatusOr<JsonValue> body = ReadJsonObject(*reply, "Vault");
  const JsonValue* auth = body.ok() ? body->Find("auth") : nullptr;
  int64_t seconds = 0;
  // It is not renewable, or needs no renewal.
  if (auth == nullptr || !absl::SimpleAtoi(auth->Text("lease_duration"), &seconds) || seconds <= 0)
    return absl::Hours(24);
  return std::min(absl::Seconds(seconds) / 3, kLongestBetweenRenewals);
}

}  // namespace

VaultRenewer::~VaultRenewer() {
  clock_.RequestStop();
  thread_.join();
}

void VaultRenewer::Keep(const std::string& provider, WebRequest request) {
  request.method = "POST";
  request.url += "/auth/token/renew-self";
  KeptTokens& tokens = KeptTokens::OfProcess();
  const std::lock_guard lock(tokens.mutex);
  KeptToken& kept = tokens.by_provider[provider];
  if (kept.renewal.headers != request.headers) kept.due = absl::InfinitePast();
  kept.renewal = std::move(request);
}

void VaultRenewer::Loop() {
  KeptTokens& tokens = KeptTokens::OfProcess();
  while (!clock_.WaitForStop(kRenewerTick)) {
    std::unique_lock lock(tokens.mutex);
    // No entry is ever removed, so the iteration survives unlocking.
    for (auto& [provider, kept] : tokens.by_provider) {
      if (clock_.Now() < kept.due) continue;
      const WebRequest renewal = kept.renewal;
      lock.unlock();
      const absl::Duration rest = RenewVaultToken(renewal, clock_);
      lock.lock();
      if (kept.renewal.headers == renewal.headers) kept.due = clock_.Now() + rest;
    }
  }
}

}  // namespace walpost
