// The read-only views of a process. None of them waits for a server or for a relay.
#pragma once

#include "walpost/http/exposition.h"
#include "walpost/http/server.h"
#include "walpost/worker/supervisor.h"

namespace walpost {

HttpReply Metrics(const Supervisor& supervisor, bool with_debezium_names);
// The names that the JMX exporter gives to Debezium's metrics, in its usual setup.
void AddDebeziumMetrics(const Runner& runner, const Health& health, int64_t now_us,
                        Exposition& out);

HttpReply Liveness(const Supervisor& supervisor);
// Of all connectors, or of the one that the query's `connector` names.
HttpReply Readiness(const Supervisor& supervisor, const HttpRequest& request);

// What the page shows, with the samples after the query's `after`, in microseconds since 1970.
HttpReply Overview(const Supervisor& supervisor, const HttpRequest& request);
// "page.html", "page.css" or "page.js".
HttpReply PageFile(absl::string_view name);

// Zero if `since_us` is.
inline double AgeSeconds(int64_t since_us, int64_t now_us) {
  return since_us == 0 || now_us < since_us ? 0 : static_cast<double>(now_us - since_us) / 1e6;
}

}  // namespace walpost
