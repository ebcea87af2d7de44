// Finding, picking and adding the fields of structs, for the transforms that rebuild them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "walpost/transform/transform.h"

namespace walpost {

inline const SchemaPtr& SchemaOf(const Shape& shape, Side side) {
  return side == Side::kKey ? shape.key : shape.value;
}

inline Value& ValueOf(Record& record, Side side) {
  return side == Side::kKey ? record.key : record.value;
}

Shape WithSchema(Shape shape, Side side, SchemaPtr schema);

// The schema of one side, or an error if that is not a struct.
absl::StatusOr<const Schema*> RequireStruct(const Shape& shape, Side side);

// The error for a side that is null where its fields are needed.
absl::Status NullSide(Side side);

// The index of a field, or an error that lists the fields there are.
absl::StatusOr<int> RequireField(const Schema& schema, absl::string_view name);

// Whether the schema is that of a change event, by Debezium's test.
bool IsChangeEvent(const SchemaPtr& schema);

// A required struct with `fields`, and the name, version, doc and parameters of `like`.
Schema StructLike(const Schema& like, std::vector<Field> fields);

// Adds a field, unless there is one of that name.
absl::Status AddField(std::vector<Field>& fields, Field field);

// Reads `replace.null.with.default`. A key decides the partition, so for keys it defaults to true
// as in Connect; elsewhere a NULL stays NULL unless the config says otherwise.
absl::StatusOr<bool> ReadReplaceNulls(const TransformConfig& config, Side side);

// Reads a list that must not be empty.
absl::StatusOr<std::vector<std::string>> ReadRequiredList(const Options& options,
                                                          absl::string_view key);

// The options of a transform that copies or moves between fields and headers.
struct HeaderPairs {
  std::vector<std::string> fields;
  std::vector<std::string> headers;  // One for each field.
  bool moves = false;
};
absl::StatusOr<HeaderPairs> ReadHeaderPairs(const Options& options);

// For a field that an earlier transform may have given another type.
inline absl::string_view TextOrEmpty(const Value& value) {
  return value.kind() == Value::Kind::kText ? value.text() : "";
}

// `step`, except that a record which is null on one side stays as it is, shape and all. It does so
// even if `step` is an error: an outbox's NULL payload has the schema of a string.
BoundStep UnlessNull(Side side, BoundStep step);

// Reads one field of a struct.
class FieldReader {
 public:
  FieldReader() = default;
  FieldReader(const Schema& schema, int index, bool replace_nulls);

  Value Read(std::span<const Value> items) const {
    return items[index_].is_null() ? instead_of_null_ : items[index_];
  }

 private:
  int index_ = 0;
  Value instead_of_null_;
};

// Readers of all the fields of a struct.
std::vector<FieldReader> ReadersOf(const Schema& schema, bool replace_nulls);

// What `readers` find in `items`, followed by `extra` nulls.
std::span<Value> Pick(std::span<const FieldReader> readers, std::span<const Value> items,
                      size_t extra, Arena& arena);

// A copy of `items`, followed by `extra` nulls.
inline std::span<Value> Extend(std::span<const Value> items, size_t extra, Arena& arena) {
  const std::span<Value> extended = arena.Allocate<Value>(items.size() + extra);
  std::copy(items.begin(), items.end(), extended.begin());
  return extended;
}

// Appends what `readers` find in `items` to the record's headers.
void AppendHeaders(std::span<const FieldReader> readers, std::span<const Value> items,
                   Record& record, Arena& arena);

// A step that gives the struct on one side a new schema, and the items that `rebuild(items, record,
// arena)` returns. A record that is null on that side stays as it is.
template <typename Rebuild>
BoundStep MakeStructStep(const Shape& input, Side side, Schema schema, Rebuild rebuild) {
  return MakeStep(WithSchema(input, side, Share(std::move(schema))),
                  [&input, side, rebuild = std::move(rebuild)](Record& record, Arena& arena) {
                    Value& value = ValueOf(record, side);
                    if (value.is_null()) {
                      record.shape = &input;
                    } else {
                      value = Value::Items(rebuild(value.items(), record, arena));
                    }
                    return absl::OkStatus();
                  });
}

// For the names of fields that are to be hidden. An Avro converter has a column such as "card-no"
// renamed, and its old name would then hide nothing. That is a TableFault.
absl::Status CheckNamesAreAdjusted(const std::vector<std::string>& names, const Schema& schema);

}  // namespace walpost
