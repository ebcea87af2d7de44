// What OpenTelemetry's environment variables say about exporting spans.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/config/options.h"
#include "walpost/net/web_client.h"
#include "walpost/ports/span_sink.h"

namespace walpost {

// A PEM file, and the variable that names it.
struct PemFile {
  std::string variable;
  std::string path;  // Empty if the variable is not set.
};

struct ExportSettings {
  // Reads the files anew, so that they can rotate.
  absl::StatusOr<TlsOptions> ReadTls() const;
  // For the log. It shows nothing secret.
  std::string Describe() const;

  std::string url;     // It may hold a password.
  std::string origin;  // Safe to show.
  bool grpc = false;
  bool gzip = false;
  NamedValues headers;  // Secret.
  PemFile trusted;
  PemFile chain;
  PemFile key;
  absl::Duration request_timeout;
  absl::Duration batch_timeout;  // For all attempts at a batch.
  absl::Duration batch_delay;    // How long a span waits for its batch to fill.
  int64_t batch_spans = 0;
  int64_t queue_spans = 0;
  Sampler sampler;
  Properties resource;
};

// The process's variables that start with OTEL_.
Properties OtelVariables();

// Nothing if export is off. An error is a config fault. It names the variable, and quotes nothing
// that may be a secret.
absl::StatusOr<std::optional<ExportSettings>> ReadExportSettings(Properties variables);

}  // namespace walpost
