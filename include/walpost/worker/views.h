// The read-only views of a process. None of them waits for a server or for a relay.
#pragma once

#include "walpost/http/server.h"
#include "walpost/worker/supervisor.h"

namespace walpost {

HttpReply Metrics(const Supervisor& supervisor, bool with_debezium_names);

HttpReply Liveness(const Supervisor& supervisor);
// Of all connectors, or of the one that the query's `connector` names.
HttpReply Readiness(const Supervisor& supervisor, const HttpRequest& request);

// What the page shows, with the samples after the query's `after`, in microseconds since 1970.
HttpReply Overview(const Supervisor& supervisor, const HttpRequest& request);
// "page.html", "page.css" or "page.js".
HttpReply PageFile(absl::string_view name);

}  // namespace walpost
