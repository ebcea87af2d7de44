#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "walpost/base/arena.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/text/encoding.h"
#include "walpost/transform/chain.h"

namespace walpost {

// Appends the headers for a trace column, which holds a `traceparent` or Java properties. As the
// W3C asks, context that is not valid is left out.
void AppendTraceHeaders(absl::string_view trace, NullableBytes state, Arena& arena,
                        std::vector<EncodedHeader>& headers);

// Adds headers that come straight from an event's own columns: the members of a JSON object, and
// W3C trace context. They are plain UTF-8 whatever the header converter, as tracers expect. One
// thread.
class MetadataHeaders {
 public:
  // Where a table has the columns.
  struct HeaderCells {
    bool any() const { return headers || trace; }

    std::optional<size_t> headers;
    std::optional<size_t> trace;
    std::optional<size_t> trace_state;
    std::optional<Utf8Converter> to_utf8;  // Unset if the cells are UTF-8.
  };

  MetadataHeaders(const Settings& settings, const std::vector<Stage>& chain);

  // An outbox table must have the columns that the config names. Other tables may.
  absl::StatusOr<HeaderCells> Find(const Table& table, bool is_outbox) const;

  // Gathers the headers of a row, or of a message whose members stand for columns.
  absl::Status Read(const HeaderCells& cells, std::span<const Cell> row, Arena& arena);
  absl::Status Read(const LogicalMessage& message, Arena& arena);

  // The records with what was last read after their own headers, which it never repeats.
  Output AddTo(Output records, Arena& arena) const;

  // Those of the first transform that traces, with the column that the config names in the end.
  const TraceOptions& tracing() const { return tracing_; }

 private:
  absl::Status Gather(NullableBytes headers, NullableBytes trace, NullableBytes state,
                      Arena& arena);

  std::string headers_column_;
  TraceOptions tracing_;
  bool trace_is_required_;
  std::vector<EncodedHeader> gathered_;
};

}  // namespace walpost
