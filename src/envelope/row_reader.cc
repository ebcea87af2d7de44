#include "walpost/envelope/row_reader.h"

#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/envelope/stand_ins.h"

namespace walpost {
namespace {

// Debezium cannot read a `name` from the stream, or make a structure of the end of a day.
void CopyNeedlessNulls(const Table& table, const Column& column, const TypeModes& modes,
                       Codec& codec) {
  const std::string& type = RootType::Of(column).info->name;
  if (!modes.debezium_nulls || !column.nullable) return;
  if (type == "name" && !table.for_snapshot) {
    codec.parse = [](absl::string_view, Arena&) -> Parsed { return Value(); };
  } else if (type == "time" && modes.time == TypeModes::Time::kStructured) {
    codec.parse = [parse = codec.parse](absl::string_view text, Arena& arena) -> Parsed {
      return absl::StartsWith(text, "24:") ? Value() : parse(text, arena);
    };
  }
}

}  // namespace

absl::StatusOr<RowSettings> RowSettings::Read(const Options& options,
                                              absl::string_view topic_prefix) {
  RowSettings settings;
  ASSIGN_OR_RETURN(settings.types, TypeModes::Read(options));
  ASSIGN_OR_RETURN(settings.columns, ColumnRules::Read(options));
  ASSIGN_OR_RETURN(settings.names, Names::Read(options, topic_prefix));
  settings.nulls_are_unsafe = HasTransform(options, "EventRouter") ||
                              HasTransform(options, "ValueToKey") ||
                              HasTransform(options, "ExtractField$Value");
  settings.types.debezium_nulls &= !settings.nulls_are_unsafe;
  ASSIGN_OR_RETURN(settings.null_on_failure,
                   options.Choice("event.converting.failure.handling.mode",
                                  CopiesDebezium(options) && !settings.nulls_are_unsafe,
                                  {{"fail", false}, {"warn", true}, {"skip", true}}));
  return settings;
}

RowReader::RowReader(const Table& table) : encoding_(table.encoding) {
  if (encoding_ != "UTF8") to_utf8_.emplace(encoding_);
}

absl::StatusOr<RowReader> RowReader::ForRow(const Table& table, const RowSettings& settings) {
  const Names& names = settings.names;
  RowReader reader(table);
  reader.null_on_failure_ = settings.null_on_failure;
  TypeModes modes = settings.types;
  modes.money_digits = table.money_digits;
  Schema row{.type = Type::kStruct, .name = names.SchemaName(names.TableTopic(table) + ".Value")};
  for (int cell = 0; cell < std::ssize(table.columns); ++cell) {
    const Column& column = table.columns[cell];
    std::optional<Codec> codec = FindCodec(RootType::Of(column), modes);
    if (!codec || !settings.columns.Includes(table, column)) continue;
    CopyNeedlessNulls(table, column, modes, *codec);
    ColumnTreatment treatment = settings.columns.Treatment(table, column, codec->schema);
    for (auto& parameter : treatment.schema_parameters) {
      codec->schema.parameters.push_back(std::move(parameter));
    }
    RETURN_IF_ERROR(reader.AddColumn(table, cell, *std::move(codec), names, modes, row));
    reader.columns_.back().rewrite = std::move(treatment.in_record);
    reader.columns_.back().fault = std::move(treatment.fault);
  }
  reader.schema_ = ShareOptional(std::move(row));
  reader.Restrict(std::nullopt);
  return reader;
}

absl::StatusOr<RowReader> RowReader::ForKey(const Table& table, const RowSettings& settings) {
  const Names& names = settings.names;
  RowReader reader(table);
  const std::vector<int> cells = settings.columns.KeyColumns(table);
  if (cells.empty()) return reader;

  // A key decides the partition, so it has Debezium's bytes even where a row would have more.
  TypeModes modes = settings.types;
  modes.money_digits = table.money_digits;
  modes.debezium_nulls = false;
  if (modes.unknown == TypeModes::Unknown::kText) modes.unknown = TypeModes::Unknown::kOmit;
  // Debezium does not look up an excluded column in the catalog.
  Table known = table;
  for (Column& column : known.columns) {
    if (settings.columns.Includes(table, column)) continue;
    column.nullable = true;
    column.default_expression.reset();
  }
  Schema key{.type = Type::kStruct, .name = names.SchemaName(names.TableTopic(table) + ".Key")};
  for (const int cell : cells) {
    std::optional<Codec> codec = FindCodec(RootType::Of(table.columns[cell]), modes);
    if (!codec) continue;
    codec->schema.null_means_default = true;
    RETURN_IF_ERROR(reader.AddColumn(known, cell, *std::move(codec), names, modes, key));
  }
  reader.schema_ = Share(std::move(key));
  reader.Restrict(std::nullopt);
  return reader;
}

absl::Status RowReader::AddColumn(const Table& table, int cell, Codec codec, const Names& names,
                                  const TypeModes& modes, Schema& parent) {
  const Column& column = table.columns[cell];
  const std::string field_name = names.FieldName(column.name);
  if (parent.Find(field_name)) {
    return TableFault("field.name.adjustment.mode gives two columns of ", table.QualifiedName(),
                      " the name ", field_name, "; rename or exclude one of them");
  }
  Schema schema = codec.schema;
  schema.optional = schema.optional || column.nullable;
  schema.default_value = SchemaDefault(column, codec, *memory_);
  schema.default_memory = memory_;

  ColumnReader reader{
      cell, absl::StrCat(table.QualifiedName(), ".", column.name, " (", column.type->name, ")")};
  if (!column.nullable) {
    const absl::string_view zero = memory_->Copy(codec.invented.value_or(codec.zero));
    reader.absent = schema.default_value.is_null() ? codec.Parse(zero, *memory_).value_or(Value())
                                                   : schema.default_value;
  }
  reader.unchanged = ToastPlaceholder(RootType::Of(column), codec, modes, *memory_);
  if (modes.debezium_nulls && column.nullable && codec.schema.type == Type::kString &&
      RootType::Of(column).info->name == "bytea") {
    reader.unchanged = Value();
  }
  reader.may_be_large = MayBeLarge(RootType::Of(column));
  reader.codec = std::move(codec);
  columns_.push_back(std::move(reader));
  parent.fields.push_back({field_name, Share(std::move(schema))});
  return absl::OkStatus();
}

void RowReader::Restrict(const std::optional<std::vector<int>>& fields) {
  wanted_.resize(columns_.size());
  std::iota(wanted_.begin(), wanted_.end(), 0);
  if (fields) wanted_ = *fields;
  for (const int field : wanted_) CHECK(field >= 0 && field < std::ssize(columns_));
}

std::vector<SentCell> RowReader::SentCells() const {
  std::vector<SentCell> cells;
  for (const int field : wanted_) {
    const ColumnReader& reader = columns_[field];
    cells.push_back({reader.cell, !schema_->fields[field].schema->default_value.is_null(),
                     reader.unchanged.has_value(),
                     reader.may_be_large && !reader.unchanged && !null_on_failure_});
  }
  return cells;
}

absl::Status RowReader::Check(const std::optional<std::vector<int>>& fields) const {
  for (const int field : fields.value_or(wanted_)) RETURN_IF_ERROR(columns_[field].fault);
  return absl::OkStatus();
}

inline Parsed RowReader::Parse(const ColumnReader& reader, absl::string_view text,
                               Arena& arena) const {
  if (!to_utf8_) [[likely]]
    return reader.codec.Parse(text, arena);
  const std::optional<absl::string_view> converted = to_utf8_->Convert(text, arena);
  return converted ? reader.codec.Parse(*converted, arena) : std::nullopt;
}

absl::Status RowReader::Read(std::span<const Cell> row, std::span<const Cell> old_row, Arena& arena,
                             Value& result) {
  const std::span<Value> values = arena.Allocate<Value>(columns_.size());
  for (const int field : wanted_) {
    ColumnReader& reader = columns_[field];
    const Cell* cell = &row[reader.cell];
    if (cell->state == Cell::State::kUnchanged && !old_row.empty() &&
        old_row[reader.cell].state == Cell::State::kText) {
      cell = &old_row[reader.cell];
    }
    const Parsed value = cell->state == Cell::State::kText   ? Parse(reader, cell->text, arena)
                         : cell->state == Cell::State::kNull ? reader.absent
                                                             : reader.unchanged;
    if (value) [[likely]] {
      values[field] = reader.rewrite ? reader.rewrite(*value, arena) : *value;
    } else {
      RETURN_IF_ERROR(Unconvertible(reader, *cell, arena));
    }
  }
  result = Value::Items(values);
  return absl::OkStatus();
}

absl::Status RowReader::Unconvertible(ColumnReader& reader, const Cell& cell, Arena& arena) const {
  if (to_utf8_ && !to_utf8_->Convert(cell.text, arena)) {
    if (!to_utf8_->is_supported()) {
      return TableFault("column ", reader.column, " holds text in the encoding ", encoding_,
                        ", which iconv cannot convert here; install the C library's gconv modules");
    }
    return EventFault("column ", reader.column,
                      " holds bytes that have no UTF-8 form in the database's encoding, ",
                      encoding_,
                      "; skip the event, whose dead letter keeps the bytes, and fix the row");
  }
  const char* cause =
      cell.state == Cell::State::kUnchanged
          ? " is an unchanged TOAST value of a type that has no placeholder "
            "(ReselectColumnsPostProcessor "
            "reads it from the table, and REPLICA IDENTITY FULL avoids this in later changes)"
          : " holds a value that its Connect schema cannot hold, such as NaN under "
            "decimal.handling.mode=precise, an array of arrays, or a time out of range";
  if (!null_on_failure_) {
    return EventFault(
        "column ", reader.column, cause,
        "; change the type's handling mode, or set event.converting.failure.handling.mode=warn to "
        "send null instead");
  }
  if (!std::exchange(reader.warned, true)) {
    LogWarning("column ", reader.column, cause, "; such values are sent as null");
  }
  return absl::OkStatus();
}

}  // namespace walpost
