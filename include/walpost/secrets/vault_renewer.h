#pragma once

#include <string>
#include <thread>

#include "walpost/base/stoppable_clock.h"
#include "walpost/net/web_client.h"

namespace walpost {

// walpost reads a secret only for a new connection, which may be months away, and a token that it
// was given would have expired by then. While one of these exists, its thread renews such tokens.
class VaultRenewer {
 public:
  explicit VaultRenewer(const Clock& process)
      : clock_(process), thread_(&VaultRenewer::Loop, this) {}
  ~VaultRenewer();

  // `request` has the token among its headers, and a URL that ends in /v1. It replaces an earlier
  // one of the same `provider`. Any thread may call.
  static void Keep(const std::string& provider, WebRequest request);

 private:
  void Loop();

  StoppableClock clock_;
  std::thread thread_;
};

}  // namespace walpost
