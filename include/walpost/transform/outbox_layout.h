#pragma once

#include <optional>
#include <vector>

#include "walpost/transform/event_router_options.h"
#include "walpost/transform/fields.h"

namespace walpost {

// Where the event router finds each part of an event in the rows of one table.
struct OutboxLayout {
  // Fails where no insert could be routed, naming the column and the option.
  static absl::StatusOr<OutboxLayout> Find(const EventRouterOptions& options, const Schema& row);

  // The time in the timestamp column. Unset if there is no such column, or it is NULL.
  absl::StatusOr<std::optional<int64_t>> TimestampMs(std::span<const Value> row) const;

  FieldReader key;
  SchemaPtr key_schema;
  FieldReader payload;
  SchemaPtr payload_schema;
  int route = 0;
  std::optional<int> partition;
  std::optional<int> schema_version;
  std::optional<int> timestamp;
  int64_t timestamp_units_per_ms = 0;  // Zero for a column of text, or of no kind of time.
  std::vector<FieldReader> headers;    // The id, then the placed ones.
  std::vector<Field> header_fields;
  bool has_envelope = false;
  std::vector<FieldReader> envelope;  // Starts with the payload.
  std::vector<Field> envelope_fields;
};

}  // namespace walpost
