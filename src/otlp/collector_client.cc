#include "walpost/otlp/collector_client.h"

#include <zlib.h>

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/byte_reader.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/otlp/trace_messages.h"

namespace walpost {
namespace {

constexpr size_t kLargestCollectorReplyBytes = 64 << 10;
// The statuses after which OTLP lets a client try again.
constexpr int kRetriedHttpStatuses[] = {429, 502, 503, 504};
constexpr int kRetriedGrpcStatuses[] = {1, 4, 8, 10, 11, 14, 15};
constexpr int kGrpcPermissionDenied = 7;
constexpr int kGrpcUnauthenticated = 16;

constexpr char kCheckLogin[] = "; check OTEL_EXPORTER_OTLP_HEADERS";
constexpr char kCheckAddress[] =
    "; check the endpoint and OTEL_EXPORTER_OTLP_PROTOCOL: as a rule, port 4318 takes "
    "http/protobuf and 4317 takes grpc";

std::string Gzip(std::string bytes) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  z_stream stream = {};
  CHECK(deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) ==
        Z_OK);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

// gRPC puts before a message whether it is compressed, and its length.
std::string GrpcPrefix(bool compressed, size_t size_bytes) {
  std::string prefix(1, compressed ? 1 : 0);
  for (int shift = 24; shift >= 0; shift -= 8) prefix += static_cast<char>(size_bytes >> shift);
  return prefix;
}

}  // namespace

absl::StatusOr<WebReply> CollectorClient::Post(absl::string_view spans, absl::Duration timeout) {
  WebRequest request = {.method = "POST",
                        .url = settings_.url,
                        .headers = settings_.headers,
                        .body = ExportRequest(settings_.resource, spans),
                        .timeout = timeout,
                        .max_reply_bytes = kLargestCollectorReplyBytes,
                        .http2 = settings_.grpc,
                        .connection = &connection_};
  ASSIGN_OR_RETURN(request.tls, settings_.ReadTls());
  if (settings_.gzip) {
    request.body = Gzip(std::move(request.body));
    request.headers.emplace_back(settings_.grpc ? "grpc-encoding" : "Content-Encoding", "gzip");
  }
  request.headers.emplace_back("Content-Type",
                               settings_.grpc ? "application/grpc" : "application/x-protobuf");
  if (settings_.grpc) {
    request.body.insert(0, GrpcPrefix(settings_.gzip, request.body.size()));
    request.headers.emplace_back("TE", "trailers");
  }
  return Fetch(request, clock_);
}

absl::StatusOr<int64_t> CollectorClient::ReadReply(const WebReply& reply) const {
  const auto fault = [&](const char* protocol, int status, bool is_retried, bool is_of_login) {
    const std::string what = absl::StrCat(settings_.origin, " answers with ", protocol, status);
    if (is_retried) return NoAnswer(what);
    return absl::FailedPreconditionError(
        absl::StrCat(what, is_of_login ? kCheckLogin : kCheckAddress));
  };
  if (!reply.ok()) {
    return fault("HTTP ", reply.status, absl::c_linear_search(kRetriedHttpStatuses, reply.status),
                 reply.status == 401 || reply.status == 403);
  }
  std::optional<int64_t> rejected;
  if (!settings_.grpc) {
    // Some receivers take Protocol Buffers and answer in JSON.
    const bool is_json = absl::StartsWith(reply.Header("content-type"), "application/json");
    rejected = is_json ? 0 : RejectedSpans(reply.body);
  } else if (int status = 0; absl::SimpleAtoi(reply.Header("grpc-status"), &status)) {
    if (status != 0) {
      return fault("gRPC status ", status, absl::c_linear_search(kRetriedGrpcStatuses, status),
                   status == kGrpcPermissionDenied || status == kGrpcUnauthenticated);
    }
    ByteReader in(reply.body);
    // A server may answer a compressed call in kind. Its status is then all that is read.
    const bool compressed = in.ReadU8() != 0;
    rejected = compressed ? 0 : RejectedSpans(in.ReadSizedBytes());
  }
  if (rejected) return *rejected;
  return absl::FailedPreconditionError(
      absl::StrCat(settings_.origin, " does not answer as a collector does", kCheckAddress));
}

CollectorClient::Answer CollectorClient::Export(absl::string_view spans, absl::Duration timeout) {
  const absl::StatusOr<WebReply> reply = Post(spans, timeout);
  if (Classify(reply.status()) == Fault::kNoAnswer)
    return {NoAnswer(reply.status().message(), kCheckAddress)};
  if (!reply.ok()) return {reply.status()};
  const absl::StatusOr<int64_t> rejected = ReadReply(*reply);
  Answer answer = {rejected.status(), rejected.value_or(0)};
  if (uint32_t seconds = 0; absl::SimpleAtoi(reply->Header("retry-after"), &seconds))
    answer.retry_after = absl::Seconds(seconds);
  return answer;
}

}  // namespace walpost
