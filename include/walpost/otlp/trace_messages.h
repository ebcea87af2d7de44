// The Protocol Buffers messages of OTLP's trace service, version 1. They are few enough to need no
// library.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "walpost/config/options.h"
#include "walpost/ports/span_sink.h"

namespace walpost {

// A longer name or value is cut.
inline constexpr size_t kLongestSpanTextBytes = 512;

// Appends one element of ScopeSpans.spans. An attribute whose text is empty is left out.
void AppendSpan(const Span& span, std::string& out);

// An ExportTraceServiceRequest with what AppendSpan() has written.
std::string ExportRequest(const Properties& resource, absl::string_view spans);

// How many spans an ExportTraceServiceResponse rejects. Nothing if it is no such message.
std::optional<int64_t> RejectedSpans(absl::string_view response);

}  // namespace walpost
