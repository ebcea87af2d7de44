// The catalog's records in the position topic.
#include <functional>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/stable_hash.h"
#include "walpost/base/status.h"
#include "walpost/catalog/catalog.h"
#include "walpost/position/record_format.h"

namespace walpost {

template <typename Format>
void Members(Format& format, TableName& table) {
  format("schema", table.schema);
  format("name", table.name);
}

template <typename Format>
void Members(Format& format, KeyColumn& column) {
  format("name", column.name);
  format("number", column.number);
  format("position", column.position);
}

template <typename Format>
void Members(Format& format, KnownType& type) {
  format("oid", type.oid);
  format("name", type.name);
  format("kind", type.kind);
  format("base", type.base);
  format("base_modifier", type.base_modifier);
  format.Optional("labels", type.labels);
}

template <typename Format>
void Members(Format& format, TableVersion& version) {
  format("since", version.since);
  format.Optional("dropped", version.dropped);
  format.Optional("parent", version.parent);
  format.Optional("moved_xid", version.moved_xid);
  format.Optional("key", version.key);
  format.Optional("key_is_default_identity", version.key_is_default_identity);
  format.Optional("key_xid", version.key_xid);
  format.Optional("columns", version.columns);
  format.Optional("types", version.types);
}

template <typename Format>
void Members(Format& format, HiddenColumn& hidden) {
  format("number", hidden.number);
  format("table", hidden.table);
  format("column", hidden.column);
  format("current_name", hidden.current_name);
  format.Optional("dropped_at", hidden.dropped_at);
}

template <typename Format>
void Members(Format& format, TableAnswer& answer) {
  format("question", answer.question);
  format("send_as", answer.send_as);
}

template <typename Format>
void Members(Format& format, KnownTable& table) {
  format("name", table.name);
  format.Optional("captured_as", table.captured_as);
  format.Optional("captured_since_lsn", table.captured_since.commit_lsn);
  format.Optional("captured_since_number", table.captured_since.number);
  format.Optional("outbox", table.outbox);
  format.Optional("partitioned", table.partitioned);
  format.Optional("created_xid", table.created_xid);
  format("coverage", table.coverage);
  format.Optional("memberships", table.memberships);
  format.Optional("toast", table.toast);
  format("versions", table.versions);
  format.Optional("hidden", table.hidden);
  format.Optional("answers", table.answers);
}

template <typename Format>
void Members(Format& format, CatalogHeader& header) {
  format("publication", header.publication);
  format("oid", header.oid);
  format("operations", header.operations);
  format("xmin", header.xmin);
  format("place", header.place);
  format("owner", header.owner);
  format("options", header.options);
  format.Optional("via_root_since", header.via_root_since);
  format("filter", header.filter);
  format("config_digest", header.config.digest);
  format("config_written_us", header.config.written_us);
}

absl::Status Catalog::Load(absl::string_view key, NullableBytes value) {
  absl::string_view number = key;
  uint32_t oid = 0;
  if (key == kCatalogKey) {
    header_ = {};
    if (value) RETURN_IF_ERROR(RecordReader::Read(*value, header_));
  } else if (!absl::ConsumePrefix(&number, kTableKeyPrefix)) {
    return absl::OkStatus();
  } else if (!absl::SimpleAtoi(number, &oid)) {
    return RecordReader::Foreign();
  } else if (value) {
    RETURN_IF_ERROR(RecordReader::Read(*value, tables_[oid] = {.oid = oid}));
    with_history_.insert(oid);
  } else {
    tables_.erase(oid);
    with_history_.erase(oid);
  }
  NoteStored(std::string(key), value.value_or(""));
  return absl::OkStatus();
}

// The digest is the exclusive-or of the records' hashes, so it does not depend on their order.
void Catalog::NoteStored(const std::string& key, absl::string_view value) {
  const uint64_t hash = value.empty() ? 0 : StableHash(absl::StrCat(key, value));
  digest_ ^= std::exchange(stored_hashes_[key], hash) ^ hash;
  if (hash == 0) stored_hashes_.erase(key);
}

std::vector<JournalEntry> Catalog::TakeChanges() {
  std::vector<JournalEntry> changes;
  const auto add = [&](JournalEntry entry) {
    const uint64_t before = digest_;
    NoteStored(entry.key, entry.value);
    if (digest_ != before) changes.push_back(std::move(entry));
  };
  for (const uint32_t oid : std::exchange(edited_, {})) {
    const KnownTable* table = Find(oid);
    add({absl::StrCat(kTableKeyPrefix, oid), table ? RecordWriter::Write(*table) : ""});
  }
  // It goes last: until it is there, the tables are judged by the publication and filter of before.
  add({kCatalogKey, RecordWriter::Write(header_)});
  return changes;
}

void Catalog::MarkAllChanged() {
  stored_hashes_.clear();
  digest_ = 0;
  for (const auto& [oid, table] : tables_) edited_.insert(oid);
}

}  // namespace walpost
