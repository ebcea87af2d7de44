// The credentials of one new connection.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "walpost/base/clock.h"
#include "walpost/config/credentials.h"
#include "walpost/config/options.h"

namespace walpost {

// Calls `connect` with libpq's `keywords` for one host, in which the credentials are as they are
// now. Once one login has been accepted, a refused one is an outage: whoever rotates a password
// cannot change the server and the secret store at the same moment.
absl::Status LogIn(DatabaseLogin& login, Properties keywords, const Clock& clock,
                   absl::FunctionRef<absl::Status(Properties)> connect);

}  // namespace walpost
