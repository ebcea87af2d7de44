#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/net/web_client.h"
#include "walpost/otlp/export_settings.h"

namespace walpost {

// Calls a collector's trace service, over HTTP or gRPC. One thread.
class CollectorClient {
 public:
  struct Answer {
    // kNoAnswer if the same call may do well later. It quotes nothing that the collector wrote,
    // which could be an echo of the headers.
    absl::Status status;
    int64_t rejected_spans = 0;  // Of a call that succeeded.
    absl::Duration retry_after;  // The least pause that the collector asks for.
  };

  CollectorClient(const ExportSettings& settings, const Clock& clock)
      : settings_(settings), clock_(clock) {}

  // One attempt. `spans` is what AppendSpan() has written.
  Answer Export(absl::string_view spans, absl::Duration timeout);

 private:
  absl::StatusOr<WebReply> Post(absl::string_view spans, absl::Duration timeout);
  absl::StatusOr<int64_t> ReadReply(const WebReply& reply) const;

  const ExportSettings& settings_;
  const Clock& clock_;
  WebConnection connection_;
};

}  // namespace walpost
