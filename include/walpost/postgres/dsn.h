// A server named as psql takes it: by a URI, or by key=value pairs.
#pragma once

#include "absl/status/statusor.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// libpq's keywords. An error never quotes the text, any part of which may be a password.
absl::StatusOr<Properties> ParseDsn(absl::string_view dsn);

// Connects to the first of the hosts that takes the connection.
absl::StatusOr<Connection> OpenDsn(const Properties& keywords, const Clock& clock);

}  // namespace walpost
