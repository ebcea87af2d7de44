// PartitionRouting: picks a change event's partition by the hash of some of its fields.
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"
#include "walpost/transform/java_hash.h"

namespace walpost {
namespace {

struct HashedField {
  std::vector<FieldReader> way;
  const Schema* schema = nullptr;
};

struct PartitionRouter {
  // A field that the table lacks is passed over. `change` stands for the struct `row`.
  absl::StatusOr<std::vector<HashedField>> Find(const Schema& event, const std::string& row) const {
    std::vector<HashedField> fields;
    for (const FieldPath& path : paths) {
      HashedField field = {{}, &event};
      for (const std::string& name : path) {
        const bool is_row = name == "change" && &name != &path.back();
        const std::optional<int> index = field.schema->Find(is_row ? row : name);
        if (!index) break;
        // A NULL counts as its default, or records would not keep the partition that Debezium gave.
        field.way.emplace_back(*field.schema, *index, /*replace_nulls=*/true);
        field.schema = field.schema->fields[*index].schema.get();
      }
      if (field.way.size() < path.size()) continue;
      if (!HasStableHashCode(*field.schema)) {
        return TableFault("the field '", path.back(),
                          "' is a struct, whose hash in Java differs from run to run; name one of "
                          "its fields instead");
      }
      fields.push_back(std::move(field));
    }
    return fields;
  }

  void Route(const std::vector<HashedField>& fields, Record& record) const {
    constexpr uint32_t kLargest = std::numeric_limits<int32_t>::max();
    uint32_t sum = 0;
    bool any = false;
    for (const HashedField& field : fields) {
      Value value = record.value;
      for (const FieldReader& reader : field.way) {
        if (!value.is_null()) value = reader.Read(value.items());
      }
      if (value.is_null()) continue;
      sum += murmur ? DebeziumMurmur(*field.schema, value) : JavaHashCode(*field.schema, value);
      any = true;
    }
    if (any) record.partition = (sum & kLargest) % kLargest % partitions;
  }

  BoundStep operator()(const Shape& input) const {
    if (!IsChangeEvent(input.value)) return nullptr;
    ASSIGN_OR_RETURN(const int op, RequireField(*input.value, "op"));
    ASSIGN_OR_RETURN(const auto of_deletes, Find(*input.value, "before"));
    ASSIGN_OR_RETURN(const auto of_others, Find(*input.value, "after"));
    return MakeStep(input, [this, op, of_deletes, of_others](Record& record, Arena&) {
      if (record.value.is_null()) return absl::OkStatus();
      const absl::string_view operation = TextOrEmpty(record.value.items()[op]);
      if (operation != "t" && operation != "m")
        Route(operation == "d" ? of_deletes : of_others, record);
      return absl::OkStatus();
    });
  }

  std::vector<FieldPath> paths;
  int64_t partitions = 1;
  bool murmur = false;
};

}  // namespace

absl::StatusOr<Transform> MakePartitionRouting(const TransformConfig& config) {
  const Options& options = config.options;
  PartitionRouter router;
  ASSIGN_OR_RETURN(const auto fields, ReadRequiredList(options, "partition.payload.fields"));
  for (const std::string& field : fields) {
    FieldPath& path = router.paths.emplace_back(absl::StrSplit(field, '.'));
    for (std::string& name : path) absl::StripAsciiWhitespace(&name);
  }
  RETURN_IF_ERROR(options.Required("partition.topic.num").status());
  ASSIGN_OR_RETURN(router.partitions, options.Integer("partition.topic.num", 1, 1,
                                                      std::numeric_limits<int32_t>::max()));
  ASSIGN_OR_RETURN(router.murmur, options.Choice("partition.hash.function", false,
                                                 {{"java", false}, {"murmur", true}}));
  return Transform{.bind = std::move(router)};
}

}  // namespace walpost
