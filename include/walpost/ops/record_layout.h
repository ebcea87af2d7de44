// Which parts of a table's records hold its row. The transforms decide that, so it is learnt by
// running made-up changes through the pipeline: a part that differs between a snapshot row and an
// update of the same row describes the event, and not the row.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "walpost/envelope/row_reader.h"
#include "walpost/feed/planned_table.h"
#include "walpost/ops/record_reader.h"

namespace walpost {

// A member of the value at any depth, the whole value, or a header. Its hashes are those of a
// FieldValue, and zero where there is none.
struct RecordPart {
  enum class Role : uint8_t {
    kField,
    kBranch,  // An object that has fields.
    kEvent,   // Says when or how the row changed.
    kSource,  // Debezium's source block.
  };
  // How Debezium may have written the column otherwise; see docs/reference/compatibility.md.
  enum class Leniency : uint8_t { kNone, kFloat, kDouble, kUnmasked, kCutCharacter };

  Role role = Role::kField;
  std::string name;          // As Difference::part.
  uint32_t delete_mark = 0;  // What only a delete has here.
  uint32_t placeholder = 0;  // What stands for an unchanged TOAST value.
  uint32_t initial = 0;      // What all rows had when the column was added.
  uint32_t column_default = 0;
  int cell = -1;  // Its column, if it has that column's name.
  Leniency leniency = Leniency::kNone;
  bool debezium_nulls = false;
  bool debezium_omits = false;
};

struct FieldValue {
  uint64_t path = 0;
  uint32_t hash = 0;
  uint32_t lenient = 0;  // Equal in a row and in Debezium's record of it.
};

// The fields of a record or a row, one by one.
struct RecordFields {
  std::vector<FieldValue> values;
  std::vector<std::string> texts;  // Of the same fields, if `with_texts`.
  bool with_texts = false;
};

struct RecordState {
  enum class Kind : uint8_t { kRow, kDelete, kTruncate };

  Kind kind = Kind::kRow;
  uint64_t content = 0;  // Of its fields. One that it lacks counts as having its initial value.
  uint64_t lsn = 0;      // These two are zero unless it has a source block.
  uint32_t origin = 0;   // Of its connector and table.
};

uint32_t HashField(absl::string_view json);

class RecordLayout {
 public:
  // Adds the parts of another table on the same topic.
  void Merge(const RecordLayout& other) { parts_.insert(other.parts_.begin(), other.parts_.end()); }
  const RecordPart* Find(uint64_t path) const;

  // `fields` may be null. It gets the members that the layout lacks, too. `cells` are those of the
  // row, if the record was just made of one.
  absl::StatusOr<RecordState> Read(RecordReader& reader, const EncodedRecord& record,
                                   RecordFields* fields, std::span<const Cell> cells = {}) const;

 private:
  friend class LayoutProber;
  struct Reading;

  void Visit(const JsonNode& node, uint64_t path, Reading& reading) const;

  absl::flat_hash_map<uint64_t, RecordPart> parts_;
};

// What the config makes of a table.
struct TableLayout {
  RecordLayout records;
  std::string topic;  // Unless its rows choose their own.
  uint32_t origin = 0;
  bool sends_inserts = false;
  bool sends_updates = false;
  bool sends_deletes = false;
};

struct LayoutContext {
  const Settings& settings;
  const RowSettings& rows;
  Pipeline& pipeline;
  RecordReader& reader;  // For the pipeline's records.
  RecordReader& topic_reader;
};

// `row` is any row that the config sends; all its cells may be null. An error says why the table's
// records cannot be compared.
absl::StatusOr<TableLayout> ProbeLayout(const LayoutContext& context, const PlannedTable& table,
                                        std::span<const Cell> row,
                                        const std::vector<KeptCell>& initial_values);

// For the two files that name parts.
inline constexpr uint64_t kValuePath = 1;
inline constexpr uint64_t kHeadersPath = 2;
inline uint64_t MemberPath(uint64_t parent, absl::string_view name) {
  return FoldHash(parent, HashBytes(name));
}

}  // namespace walpost
