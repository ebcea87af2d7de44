#include "walpost/monitor/span_metrics.h"

#include "walpost/otlp/span_exporter.h"

namespace walpost {

void AddSpanMetrics(Exposition& out) {
  const SpanExporter* exporter = SpanExporter::OfProcess();
  if (exporter == nullptr) return;
  const SpanExporter::Counts counts = exporter->counts();
  out.Counter("walpost_spans_exported_total", "Spans that the collector has accepted.", {},
              counts.exported);
  out.Gauge("walpost_spans_queued", "Spans that wait for the collector.", {}, counts.queued);
  constexpr const char* kReasons[SpanExporter::kDropReasons] = {"queue_full", "unreachable",
                                                                "refused"};
  for (size_t i = 0; i < SpanExporter::kDropReasons; ++i) {
    out.Counter("walpost_spans_dropped_total", "Sampled spans that were given up.",
                {{"reason", kReasons[i]}}, counts.dropped[i]);
  }
}

}  // namespace walpost
