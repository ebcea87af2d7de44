#pragma once

namespace walpost {

// The server then notices a relay that was killed while its statement waits for a lock. Not every
// platform can, and setting it there is an error.
inline constexpr char kNoticeLostClient[] = R"sql(
  SELECT pg_catalog.set_config('client_connection_check_interval', '2s', false)
  WHERE pg_catalog.version() LIKE '%linux%')sql";

}  // namespace walpost
