#include "walpost/ops/table_repair.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/ops/guarded_replay.h"
#include "walpost/ops/key_cells.h"
#include "walpost/postgres/key_condition.h"

namespace walpost {

absl::Status TableRepair::Add(const KeyFinding& finding) {
  KeyDetails details = {finding.names, {}};
  Item item = {0, static_cast<uint32_t>(finding.table), finding.partition.value_or(0)};
  if (finding.state == KeyState::kSurplus) {
    details.names.push_back(finding.topic);
    ASSIGN_OR_RETURN(const bool found, FindOldRow(details.names, item.table));
    if (!found) {
      ++without_delete_;
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(item.place, details_.Add(details));
    return deletes_.Add(item);
  }
  if (finding.state != KeyState::kMissing && finding.state != KeyState::kStale)
    return absl::OkStatus();
  if (finding.names.empty()) {
    ++without_lookup_;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(item.place, details_.Add(details));
  return rows_.Add(item);
}

// Consumers get the very records that a delete of the row would have made. That the pipeline makes
// this key of a table's cells also shows that the key is this connector's to delete.
absl::StatusOr<bool> TableRepair::FindOldRow(const std::vector<std::string>& names,
                                             uint32_t& table) {
  RecordReader& reader = context_.reader;
  const size_t count = comparison_.tables.size();
  for (size_t tried = 0; tried < count; ++tried, table = (table + 1) % count) {
    const ComparedTable& compared = comparison_.tables[table];
    if (!compared.skipped.empty()) continue;
    const std::vector<Column>& columns = compared.table->table.columns;
    reader.Reset();
    const JsonNode& key = reader.Index(names[0]);
    const std::vector<int> key_cells = context_.rows.columns.KeyColumns(compared.table->table);
    old_row_.assign(columns.size(), Cell::Null());
    key_texts_.assign(columns.size(), "");
    for (int cell = 0; cell < std::ssize(columns); ++cell) {
      const JsonNode* member = key.first_child;
      const std::string field = context_.rows.names.FieldName(columns[cell].name);
      while (member != nullptr && member->key != field) member = member->next;
      // A transform has taken the key's one field out of its struct.
      if (key.type != Type::kStruct && key_cells == std::vector{cell}) member = &key;
      if (member == nullptr || member->is_null()) continue;
      key_texts_[cell] = GuessCellText(*member, columns[cell], context_.rows.types);
      old_row_[cell] = Cell::Text(key_texts_[cell]);
    }
    const Output records = Delete(*compared.table);
    if (!records.ok() && !HoldsStream(records.status())) return records.status();
    if (!records.ok() || records->empty() || records->front().topic != names[2]) continue;
    ASSIGN_OR_RETURN(const NullableBytes made, reader.Key(records->front()));
    if (made == names[0]) return true;
  }
  return false;
}

Output TableRepair::Delete(const PlannedTable& table) const {
  const int64_t now_us = outbox_.clock().WallTimeUs();
  return table.plan->Process({Operation::kDelete, old_row_},
                             {.commit_time_us = now_us, .now_us = now_us});
}

absl::StatusOr<Feed::Pumped> TableRepair::Pump(size_t most_events, ReplayOutput& out) {
  KeyDetails details;
  for (size_t i = 0; i < most_events && deletes_.front() != nullptr; ++i) {
    Item item = *deletes_.front();
    RETURN_IF_ERROR(deletes_.Pop());
    RETURN_IF_ERROR(details_.Read(item.place, details));
    RETURN_IF_ERROR(FindOldRow(details.names, item.table).status());
    const uint16_t index = comparison_.tables[item.table].table->index;
    ASSIGN_OR_RETURN(const auto made, Delete(outbox_.tables()[index]));
    // Compaction goes by partition and bytes, and the key may have had others than it has today.
    std::vector<EncodedRecord> records(made.begin(), made.end());
    for (EncodedRecord& record : records) {
      record.partition = item.partition;
      record.key = details.names[1];
    }
    RETURN_IF_ERROR(out.Send(Excerpt(details.names[0]), std::span<const EncodedRecord>(records)));
  }
  return deletes_.front() == nullptr ? Feed::Pumped::kDone : Feed::Pumped::kMore;
}

absl::StatusOr<int64_t> TableRepair::Backfill(const ProgressListener& progress) {
  int64_t done = 0;
  KeyDetails details;
  while (rows_.front() != nullptr) {
    const uint32_t index = rows_.front()->table;
    const ComparedTable& compared = comparison_.tables[index];
    const Table& table = compared.table->table;
    ASSIGN_OR_RETURN(KeyCondition condition,
                     outbox_.database().BeginKeyCondition(table, compared.lookup_cells));
    int64_t keys = 0;
    for (; rows_.front() != nullptr && rows_.front()->table == index && !condition.full(); ++keys) {
      RETURN_IF_ERROR(details_.Read(rows_.front()->place, details));
      std::vector<std::optional<std::string>> key;
      key.reserve(details.names.size());
      for (const std::string& name : details.names)
        key.push_back(name[0] == 'n' ? std::nullopt : ToUtf8(table.encoding, name.substr(1)));
      condition.Add(key);
      RETURN_IF_ERROR(rows_.Pop());
    }
    RETURN_IF_ERROR(Annotate(outbox_.Backfill(*compared.table, condition.Sql()),
                             absl::StrCat("sent ", done, " of ", rows(), " rows again")));
    done += keys;
    if (progress) progress(done, rows());
  }
  return done;
}

absl::StatusOr<int64_t> TableRepair::Run(const ProgressListener& progress) {
  RETURN_IF_ERROR(rows_.Finish());
  RETURN_IF_ERROR(deletes_.Finish());
  int64_t done = 0;
  if (deletes() > 0) {
    // Another config may lack one of the tables that share a topic, whose keys then look surplus.
    RETURN_IF_ERROR(Annotate(outbox_.CheckIsRelaysConfig(), "nothing was sent"));
    GuardedReplay guarded(*this, outbox_.scanner(), context_.topic_reader, comparison_.topics);
    ASSIGN_OR_RETURN(done, outbox_.Resend(guarded, {.total = deletes(), .progress = progress}));
    changed_ = guarded.left_out();
  }
  ASSIGN_OR_RETURN(const int64_t sent, Backfill(progress));
  return done + sent;
}

std::vector<std::string> TableRepair::Notes() const {
  std::vector<std::string> notes;
  const auto add = [&](int64_t count, const char* why) {
    if (count > 0) notes.push_back(absl::StrCat("--repair leaves out ", count, " of the ", why));
  };
  add(without_lookup_,
      "rows: their table has no key to find them by. A backfill sends a whole table");
  add(without_delete_,
      "surplus keys: the config makes no delete with such a key, so they may be another "
      "producer's, or from an earlier config");
  add(changed_, "surplus keys: they have had a newer record since. Run verify again");
  return notes;
}

}  // namespace walpost
