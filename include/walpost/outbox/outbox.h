// A connector's outbox tables, as verify, replay and prune reach them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/kafka/kafka_sink.h"
#include "walpost/outbox/outbox_table.h"
#include "walpost/outbox/spill_sorter.h"
#include "walpost/postgres/postgres_source.h"

namespace walpost {

// From `since_us` up to but not including `until_us`, both since 1970.
struct TimeRange {
  bool Contains(int64_t time_us) const {
    return (!since_us || time_us >= *since_us) && (!until_us || time_us < *until_us);
  }
  // A condition on the table's rows. It is an error if there is a bound and no time column.
  absl::StatusOr<std::string> Sql(const OutboxTable& table) const;

  std::optional<int64_t> since_us;
  std::optional<int64_t> until_us;
};

// One thread.
struct Outbox {
  using RowVisitor =
      absl::FunctionRef<absl::Status(const OutboxTable& table, const RowRef& row, const Change&)>;
  using BatchVisitor =
      absl::FunctionRef<absl::Status(const OutboxTable& table, std::span<const RowRef> rows)>;

  // `source` and `sink` are those of `parts`.
  static absl::StatusOr<Outbox> Open(const Parts& parts, PostgresSource& source, KafkaSink& sink);

  // The tables that an event router reads. Nothing else may be judged, resent or deleted as an
  // event, so it is an error if there is none.
  absl::StatusOr<std::vector<const OutboxTable*>> EventTables() const;

  // Reads an age, such as "7d" or "36 hours", or a date and time, by the database's clock. Nothing
  // for an empty text. `flag` is for the error.
  absl::StatusOr<std::optional<int64_t>> ReadTime(absl::string_view flag, absl::string_view text);

  // Empties a finished sorter, in batches that each belong to one table.
  absl::Status InBatches(SpillSorter<RowRef>& rows, size_t batch_rows, BatchVisitor visit) const;

  // Visits those of `rows` that are unchanged, in order.
  absl::Status Fetch(const OutboxTable& table, std::span<const RowRef> rows, RowVisitor visit);

  Parts parts;
  PostgresSource& source;
  KafkaSink& sink;
  Connection sql;
  std::vector<OutboxTable> tables;
};

// What the pipeline is told of a row that comes from a table instead of the WAL.
inline Provenance ProvenanceOf(const RowRef& row, int64_t now_us) {
  return {.commit_time_us = row.has_time() ? row.time_us : now_us, .now_us = now_us};
}

// In ISO 8601, to the second.
std::string FormatUtc(int64_t time_us);

}  // namespace walpost
