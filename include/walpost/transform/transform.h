// What a transform is. It binds to a shape once, by name, and gives a step that works by index. All
// of this layer belongs to one thread.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/arena.h"
#include "walpost/base/fault.h"
#include "walpost/config/options.h"
#include "walpost/model/record.h"
#include "walpost/model/router_columns.h"
#include "walpost/transform/trace_options.h"

namespace walpost {

struct Scratch {
  Arena& arena;
  // A step that keeps shapes made from users' data adds their size here. Past a bound, the owner
  // discards all steps between two changes and binds afresh.
  size_t kept_bytes = 0;
  // Headers that a step added to this change's delete. In Debezium its tombstone shares them.
  std::span<const Field> delete_header_fields;
  std::span<const Value> delete_headers;
};

class Step {
 public:
  virtual ~Step() = default;

  // Rewrites the record in place, or drops it by setting its shape to null. A new shape lives as
  // long as the step. An error is an EventFault, or a TableFault if every such record would fail.
  virtual absl::Status Apply(Record& record, Scratch& scratch) = 0;

  // The shape that an ordinary insert leaves with, or why all inserts fail. Null if that depends on
  // the data, or if they are dropped.
  virtual absl::StatusOr<const Shape*> InsertShape() const { return nullptr; }

  // Whether a record left with this shape because of its own data, so that a later transform that
  // cannot take the shape has met a bad event, and not a table that does not suit it.
  virtual bool IsFromData(const Shape&) const { return false; }
};

// A null step leaves records as they are. An error fails every record of the shape.
using BoundStep = absl::StatusOr<std::unique_ptr<Step>>;

// The key or the value of a record.
enum class Side { kKey, kValue };

// What a transform does with a table's change events, so that nothing unused is ever converted.
struct Usage {
  enum class Kind {
    kUnknown,   // It may read anything.
    kForwards,  // It hands the value on unread.
    kReplaces,  // It reads `fields`, and hands on nothing else of the value.
  };
  Kind kind = Kind::kUnknown;
  std::vector<std::string> fields;                  // Of the change event.
  std::optional<std::vector<std::string>> columns;  // Of its rows. Unset means all.
  bool uses_key = true;  // Whether it reads the key, or hands it on with a replaced value.
  bool keeps_topic = true;
  bool only_inserts = false;            // It drops updates, deletes and tombstones.
  bool routes_by_data = false;          // It takes the topic from a field of the record.
  std::optional<RouterColumns> router;  // Set for an outbox event router.
};

// The names that lead from a record's value down to one of its fields.
using FieldPath = std::vector<std::string>;

// Where a header is, among such paths. No field has this name, since none has a zero byte.
inline FieldPath HeaderPath(const std::string& header) { return {std::string(1, '\0'), header}; }

struct FieldMove {
  FieldPath from;
  FieldPath to;
};

struct Transform {
  // The step may point into the shape and the transform, which outlive it.
  std::function<BoundStep(const Shape& input)> bind;
  Usage usage;
  // Set if it works on fields, so that an expanded payload must be made a struct first.
  std::optional<Side> opens;
  std::vector<std::string> notes;  // Remarks on its config.
  absl::string_view class_name;    // Without its package and side.
  bool expands_json = false;
  TraceOptions tracing;

  // The rest is for FieldTrace.
  // Whether it masks or drops a field of this name, on the side that it opens.
  std::function<bool(const std::string& field)> hides;
  std::vector<std::string> listed_fields;  // Those that its config names, to hide or to keep.
  std::vector<FieldMove> moves;            // Within the value.
  bool keeps_only_moved = false;
  std::vector<FieldMove> copies;                // To and from headers.
  std::optional<std::string> joins_names_with;  // It makes one name of each path.
  std::vector<std::string> key_fields;          // The fields of the value that it makes the key of.
};

struct TransformConfig {
  Options options;
  Side side = Side::kValue;  // From the class name's $Key or $Value.
  // The converters are told in so many words to replace nulls with defaults.
  bool replace_nulls = false;
};

// A step that drops every record.
BoundStep MakeDropStep();

// A step with one output shape. `edit(record, arena)` gets the record with that shape already set,
// and returns a status.
template <typename Edit>
BoundStep MakeStep(Shape output, Edit edit) {
  class EditStep final : public Step {
   public:
    EditStep(Shape output, Edit edit) : output_(std::move(output)), edit_(std::move(edit)) {}
    absl::Status Apply(Record& record, Scratch& scratch) override {
      record.shape = &output_;
      return edit_(record, scratch.arena);
    }
    absl::StatusOr<const Shape*> InsertShape() const override { return &output_; }

   private:
    Shape output_;
    Edit edit_;
  };
  return std::make_unique<EditStep>(std::move(output), std::move(edit));
}

}  // namespace walpost
