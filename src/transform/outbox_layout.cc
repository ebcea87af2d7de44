#include "walpost/transform/outbox_layout.h"

#include "absl/strings/str_cat.h"
#include "absl/time/civil_time.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

absl::StatusOr<int> FindRouterColumn(const Schema& row, const RouterColumn& column) {
  absl::StatusOr<int> index = RequireField(row, column.name);
  if (index.ok()) return index;
  return TableFault(index.status().message(), "; set `", column.option,
                    "` to the right column, or keep other tables from the router with a predicate");
}

// Names every column that the table lacks, since a table of another shape lacks several.
absl::Status RequireRouterColumns(const EventRouterOptions& options, const Schema& row) {
  std::vector<const RouterColumn*> columns = {&options.payload, &options.id, &options.key,
                                              &options.route, &options.timestamp};
  for (const Placement& placement : options.placements) {
    if (!options.ignore_missing_placements) columns.push_back(&placement.column);
  }
  std::erase_if(columns, [&](const RouterColumn* column) {
    return column->name.empty() || row.Find(column->name);
  });
  if (columns.size() < 2) return absl::OkStatus();
  std::string message(FindRouterColumn(row, *columns.front()).status().message());
  for (size_t i = 1; i < columns.size(); ++i) {
    absl::StrAppend(&message, i == 1 ? ". Also missing: '" : ", '", columns[i]->name, "' (`",
                    columns[i]->option, "`)");
  }
  return TableFault(message);
}

// A message's null member has no type of its own, and so passes for any.
absl::StatusOr<int> FindTypedColumn(const Schema& row, const RouterColumn& column, Type type,
                                    absl::string_view type_name) {
  ASSIGN_OR_RETURN(const int index, FindRouterColumn(row, column));
  const Type found = row.fields[index].schema->type;
  if (found == type || (row.document.is_member && found == Type::kBytes)) return index;
  return TableFault("`", column.option, "` needs a column of ", type_name, ", and '", column.name,
                    "' is not one");
}

absl::Status FindTimestamp(const Schema& row, const RouterColumn& column, OutboxLayout& layout) {
  if (column.name.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(layout.timestamp, FindRouterColumn(row, column));
  const std::string& kind = row.fields[*layout.timestamp].schema->name;
  if (kind == "io.debezium.time.Timestamp") layout.timestamp_units_per_ms = 1;
  if (kind == "io.debezium.time.MicroTimestamp") layout.timestamp_units_per_ms = 1'000;
  if (kind == "io.debezium.time.NanoTimestamp") layout.timestamp_units_per_ms = 1'000'000;
  if (layout.timestamp_units_per_ms != 0 || kind == "io.debezium.time.ZonedTimestamp") {
    return absl::OkStatus();
  }
  // Debezium objects to a bigint only when it meets a value in it.
  const Schema& schema = *row.fields[*layout.timestamp].schema;
  if (schema.type == Type::kInt64 && schema.optional && kind.empty()) return absl::OkStatus();
  return TableFault("`", column.option, "` needs a timestamptz column, or a timestamp column in a ",
                    "numeric `time.precision.mode`, and '", column.name, "' is neither");
}

absl::Status Place(const EventRouterOptions& options, const Placement& placement, const Schema& row,
                   OutboxLayout& layout) {
  layout.has_envelope |= placement.place == Placement::Place::kEnvelope;
  if (options.ignore_missing_placements && !row.Find(placement.column.name))
    return absl::OkStatus();
  if (placement.place == Placement::Place::kPartition) {
    ASSIGN_OR_RETURN(layout.partition,
                     FindTypedColumn(row, placement.column, Type::kInt32, "type integer"));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const int index, FindRouterColumn(row, placement.column));
  const Field field = {placement.alias, row.fields[index].schema};
  if (placement.place == Placement::Place::kEnvelope) {
    layout.envelope.emplace_back(row, index, options.replace_nulls);
    return AddField(layout.envelope_fields, field);
  }
  layout.headers.emplace_back(row, index, options.replace_nulls);
  layout.header_fields.push_back(field);
  return absl::OkStatus();
}

// Reads "2024-01-02T03:04:05.120000Z". Other years and the infinities have no such form.
std::optional<int64_t> ParseUtcMs(absl::string_view text) {
  if (text.size() < 20 || text[4] != '-' || text.back() != 'Z') return std::nullopt;
  const auto number = [text](size_t at, size_t digits) {
    int value = 0;
    for (size_t i = at; i < at + digits; ++i) {
      value = value * 10 + (i + 1 < text.size() ? text[i] - '0' : 0);
    }
    return value;
  };
  const absl::CivilSecond time(number(0, 4), number(5, 2), number(8, 2), number(11, 2),
                               number(14, 2), number(17, 2));
  return (time - absl::CivilSecond(1970)) * 1000 + number(20, 3);
}

}  // namespace

absl::StatusOr<OutboxLayout> OutboxLayout::Find(const EventRouterOptions& options,
                                                const Schema& row) {
  RETURN_IF_ERROR(RequireRouterColumns(options, row));
  OutboxLayout layout;
  ASSIGN_OR_RETURN(const int payload, FindRouterColumn(row, options.payload));
  layout.payload = FieldReader(row, payload, options.replace_nulls);
  layout.payload_schema = row.fields[payload].schema;
  layout.envelope = {layout.payload};
  layout.envelope_fields = {{"payload", layout.payload_schema}};

  ASSIGN_OR_RETURN(const int id, FindRouterColumn(row, options.id));
  layout.headers.emplace_back(row, id, options.replace_nulls);
  layout.header_fields.push_back({"id", row.fields[id].schema});

  // The key decides the partition, so it takes the column's default for a NULL as Debezium's does.
  ASSIGN_OR_RETURN(const int key, FindRouterColumn(row, options.key));
  layout.key = FieldReader(row, key, /*replace_nulls=*/true);
  layout.key_schema = row.fields[key].schema;

  ASSIGN_OR_RETURN(layout.route, FindTypedColumn(row, options.route, Type::kString, "text"));
  RETURN_IF_ERROR(FindTimestamp(row, options.timestamp, layout));
  for (const Placement& placement : options.placements) {
    RETURN_IF_ERROR(Place(options, placement, row, layout));
  }
  if (layout.has_envelope && !options.schema_version.name.empty()) {
    ASSIGN_OR_RETURN(layout.schema_version,
                     FindTypedColumn(row, options.schema_version, Type::kInt32, "type integer"));
  }
  return layout;
}

absl::StatusOr<std::optional<int64_t>> OutboxLayout::TimestampMs(std::span<const Value> row) const {
  if (!timestamp || row[*timestamp].is_null()) return std::optional<int64_t>();
  const Value& time = row[*timestamp];
  if (timestamp_units_per_ms != 0) return std::optional(time.integer() / timestamp_units_per_ms);
  if (time.kind() != Value::Kind::kText) {
    return TableFault(
        "the event's timestamp is a plain number; use a timestamp or timestamptz column");
  }
  if (const std::optional<int64_t> ms = ParseUtcMs(time.text())) return ms;
  return EventFault("the event's timestamp is outside the years 1970 to 9999");
}

}  // namespace walpost
