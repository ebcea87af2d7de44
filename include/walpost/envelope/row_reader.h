// Turns a table's cells into the struct of a row or of a key.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/envelope/codec.h"
#include "walpost/envelope/column_rules.h"
#include "walpost/envelope/names.h"
#include "walpost/model/change.h"
#include "walpost/model/table.h"
#include "walpost/text/encoding.h"

namespace walpost {

struct RowSettings {
  static absl::StatusOr<RowSettings> Read(const Options& options, absl::string_view topic_prefix);

  TypeModes types;
  ColumnRules columns;
  Names names;
  // A transform could make a key or a tombstone of a null that stands in for a value.
  bool nulls_are_unsafe = false;
  bool null_on_failure = false;  // Otherwise a cell that cannot be converted is a bad event.
};

class RowReader {
 public:
  // The included columns, masked. `settings` need not outlive the reader.
  static absl::StatusOr<RowReader> ForRow(const Table& table, const RowSettings& settings);
  // The key's columns, which no mask or exclusion touches.
  static absl::StatusOr<RowReader> ForKey(const Table& table, const RowSettings& settings);

  // Null for the key of a table that has none.
  const SchemaPtr& schema() const { return schema_; }

  // From now on reads only these fields, or all, and leaves the rest null.
  void Restrict(const std::optional<std::vector<int>>& fields);

  std::vector<SentCell> SentCells() const;

  // A TableFault if one of these fields, or else of those that it reads, must not be sent.
  absl::Status Check(const std::optional<std::vector<int>>& fields) const;

  // An unchanged cell of `row` is taken from `old_row`, which may be empty, if that has it.
  absl::Status Read(std::span<const Cell> row, std::span<const Cell> old_row, Arena& arena,
                    Value& result);

 private:
  explicit RowReader(const Table& table);

  struct ColumnReader {
    int cell = 0;
    std::string column;  // "schema.table.column (type)", for errors.
    Codec codec;
    Value absent;  // Stands in for a null cell.
    Parsed unchanged;
    Rewrite rewrite;
    absl::Status fault;
    bool warned = false;
    bool may_be_large = false;
  };

  absl::Status AddColumn(const Table& table, int cell, Codec codec, const Names& names,
                         const TypeModes& modes, Schema& parent);
  absl::Status Unconvertible(ColumnReader& reader, const Cell& cell, Arena& arena) const;
  Parsed Parse(const ColumnReader& reader, absl::string_view text, Arena& arena) const;

  SchemaPtr schema_;
  std::vector<ColumnReader> columns_;
  std::vector<int> wanted_;
  std::string encoding_;
  std::optional<Utf8Converter> to_utf8_;  // Unset if the cells are UTF-8.
  bool null_on_failure_ = false;
  std::shared_ptr<Arena> memory_ = std::make_shared<Arena>();  // Of defaults and placeholders.
};

}  // namespace walpost
