// Kerberos tickets without kinit. librdkafka would run that through a shell, and into the one
// cache that the whole process shares.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "walpost/base/clock.h"

namespace walpost {

struct KerberosIdentity {
  bool operator==(const KerberosIdentity&) const = default;

  // Either both of these, or a cache that something else keeps filled, or nothing: the process's.
  std::string principal;
  std::string keytab;
  std::string ticket_cache;
};

// Gets a ticket with the keytab, if there is one and the last ticket is not recent. kNoAnswer
// while no KDC answers. Any thread may call.
absl::Status RenewKerberosTicket(const KerberosIdentity& identity, const Clock& clock);

// From here on, GSSAPI logins of the calling thread are made as `identity`.
void UseKerberosIdentity(const KerberosIdentity& identity);

}  // namespace walpost
