#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/base/fault.h"

namespace walpost {

template <typename T>
struct Expiring {
  T value;
  absl::Duration lifetime;  // Zero if the server gives none.
};

// Keeps what a server said for a moment, since a connector that reconnects asks several times a
// second. Any thread may call, and none waits for another's request.
template <typename T>
class ExpiringCache {
 public:
  absl::StatusOr<T> Get(const std::string& key, const Clock& clock,
                        absl::FunctionRef<absl::StatusOr<Expiring<T>>()> fetch) {
    const absl::Time start = clock.Now();
    {
      const std::lock_guard lock(mutex_);
      std::erase_if(entries_, [&](const auto& entry) { return entry.second.expiry <= start; });
      if (const auto found = entries_.find(key); found != entries_.end())
        return found->second.result;
    }
    absl::StatusOr<Expiring<T>> fetched = fetch();
    if (Classify(fetched.status()) == Fault::kStop) return fetched.status();
    const absl::Time now = clock.Now();
    // What has a lifetime is made for each request, as a database user of Vault's is, so it is
    // kept longer. So is a timeout: a silent server then costs a quarter of the time at most.
    const absl::Duration keep = fetched.ok() ? fetched->lifetime / 2 : 3 * (now - start);
    Entry entry = {fetched.ok() ? absl::StatusOr<T>(std::move(fetched->value)) : fetched.status(),
                   now + std::clamp(keep, absl::Seconds(1), absl::Minutes(1))};
    const std::lock_guard lock(mutex_);
    return entries_.insert_or_assign(key, std::move(entry)).first->second.result;
  }

 private:
  struct Entry {
    absl::StatusOr<T> result;
    absl::Time expiry;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace walpost
