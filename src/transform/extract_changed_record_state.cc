// ExtractChangedRecordState: lists in headers the columns that an update did and did not change.
#include <string>
#include <vector>

#include "walpost/base/status.h"
#include "walpost/model/same_value.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

struct ChangeLister {
  struct List {
    std::string header;
    bool of_changed = false;
  };

  BoundStep operator()(const Shape& input) const {
    Shape output = input;
    for (const List& list : lists) {
      output.headers.push_back({list.header, Share({.type = Type::kArray,
                                                    .optional = true,
                                                    .name = list.header,
                                                    .items = OptionalSchema(Type::kString)})});
    }
    // In Debezium a tombstone shares the headers of its delete.
    if (input.value == nullptr) {
      return MakeStep(std::move(output), [this](Record& record, Arena& arena) {
        AddLists({}, {}, {}, record, arena);
        return absl::OkStatus();
      });
    }
    if (!IsChangeEvent(input.value)) return nullptr;
    const Schema& event = *input.value;
    ASSIGN_OR_RETURN(const int before, RequireField(event, "before"));
    ASSIGN_OR_RETURN(const int after, RequireField(event, "after"));
    const Schema* row = event.fields[after].schema.get();
    const Schema& old_row = *event.fields[before].schema;
    if (row->type != Type::kStruct || old_row.type != Type::kStruct ||
        old_row.fields.size() != row->fields.size()) {
      return TableFault("`before` and `after` are not rows of one table; put this transform first");
    }
    const auto add_lists = [this, before, after, row](Record& record, Arena& arena) {
      const std::span<const Value> images = record.value.items();
      AddLists(row->fields, images[before], images[after], record, arena);
      return absl::OkStatus();
    };
    return UnlessNull(Side::kValue, MakeStep(std::move(output), add_lists));
  }

  // Without both rows, as in an insert, both lists are empty.
  void AddLists(std::span<const Field> row, Value before, Value after, Record& record,
                Arena& arena) const {
    const size_t columns = before.is_null() || after.is_null() ? 0 : row.size();
    const std::span<Value> headers = Extend(record.headers, lists.size(), arena);
    Value* added = headers.data() + record.headers.size();
    for (const List& list : lists) {
      const std::span<Value> names = arena.Allocate<Value>(columns);
      size_t count = 0;
      for (size_t i = 0; i < columns; ++i) {
        if (SameValue(before.items()[i], after.items()[i]) != list.of_changed)
          names[count++] = Value::Text(row[i].name);
      }
      *added++ = Value::Items(names.first(count));
    }
    record.headers = headers;
  }

  std::vector<List> lists;
};

}  // namespace

absl::StatusOr<Transform> MakeExtractChangedRecordState(const TransformConfig& config) {
  ChangeLister lister = {{{config.options.String("header.changed.name", ""), true},
                          {config.options.String("header.unchanged.name", ""), false}}};
  std::erase_if(lister.lists, [](const ChangeLister::List& list) { return list.header.empty(); });
  return Transform{.bind = std::move(lister)};
}

}  // namespace walpost
