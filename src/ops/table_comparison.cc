#include "walpost/ops/table_comparison.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/ops/key_filter.h"
#include "walpost/ops/key_join.h"
#include "walpost/ops/table_choice.h"

namespace walpost {
namespace {

constexpr int kMostLooks = 4;
constexpr size_t kMostComparedTopics = 20'000;
constexpr int64_t kRowsPerProgress = 4096;

struct ComparedTopic {
  std::string name;
  uint64_t hash = 0;
  std::vector<uint16_t> tables = {};
  RecordLayout layout = {};
  TopicBounds bounds = {};                 // As this look began.
  std::vector<int64_t> earlier_ends = {};  // As the look before began.
  bool needs_look = true;
};

// The keys that need another look.
struct Suspects {
  KeyFilter filter;
  SpillSorter<uint64_t> keys{1 << 20};
};

bool IsAfter(const std::vector<int64_t>& ends, int32_t partition, int64_t offset) {
  return partition >= std::ssize(ends) || offset >= ends[partition];
}

bool IsSent(const SentRowsPredicate& sent, const RowVersion& row) {
  if (sent.kind != SentRowsPredicate::Kind::kBeforeXid)
    return sent.kind == SentRowsPredicate::Kind::kAll;
  // Transaction ids wrap around, so only their distances mean anything.
  const uint32_t unsent = row.snapshot_xmax - sent.xid;
  return static_cast<int32_t>(unsent) <= 0 || row.xmin - sent.xid >= unsent;
}

class TableComparer {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const KeyFinding&)>;

  TableComparer(const LayoutContext& context, const Clock& clock, RowScanner& rows,
                TopicScanner& scanner, const ComparisonRequest& request, TableComparison& result,
                Visitor visit)
      : context_(context),
        clock_(clock),
        rows_(rows),
        scanner_(scanner),
        request_(request),
        result_(result),
        visit_(visit) {}

  absl::Status Run();

 private:
  absl::StatusOr<uint16_t> NoteTopic(absl::string_view name, uint16_t table);
  absl::Status NoteBounds(ComparedTopic& topic);
  absl::Status Look();
  absl::Status AddRow(uint16_t table, const RowVersion& version, std::span<const Cell> cells);
  absl::Status AddRecord(uint16_t topic, const EncodedRecord& record, int64_t offset);
  absl::Status Judge(KeyOutcome& outcome);
  uint16_t TableOf(const KeyOutcome& outcome) const;
  KeyState Explain(const KeyOutcome& outcome, uint16_t table) const;

  const LayoutContext& context_;
  const Clock& clock_;
  RowScanner& rows_;
  TopicScanner& scanner_;
  const ComparisonRequest& request_;
  TableComparison& result_;
  Visitor visit_;
  std::vector<TableLayout> layouts_;  // These two are by the index into the result's tables.
  std::vector<bool> has_unkeyed_rows_;
  UncomparedTopics uncompared_;
  std::deque<ComparedTopic> topics_;
  absl::flat_hash_map<std::string, uint16_t> topic_numbers_;
  int64_t rows_in_all_ = 0;

  // Of the look at hand.
  int look_ = 0;
  std::unique_ptr<Suspects> suspects_;  // Null in the first.
  std::unique_ptr<Suspects> next_suspects_;
  std::unique_ptr<DetailFile> details_;
  std::unique_ptr<KeyJoin> join_;
  SentRowsPredicate sent_;
  KeyDetails scratch_;
};

absl::Status TableComparer::NoteBounds(ComparedTopic& topic) {
  topic.earlier_ends = std::move(topic.bounds.ends);
  absl::StatusOr<TopicBounds> bounds = scanner_.BoundsOf(topic.name);
  if (absl::IsNotFound(bounds.status())) bounds = TopicBounds();
  ASSIGN_OR_RETURN(topic.bounds, std::move(bounds));
  result_.topics.try_emplace(topic.name, topic.bounds.ends);
  return absl::OkStatus();
}

// The end of a topic that only a row names is noted too late. That costs another look at most.
absl::StatusOr<uint16_t> TableComparer::NoteTopic(absl::string_view name, uint16_t table) {
  auto found = topic_numbers_.find(name);
  if (found == topic_numbers_.end()) {
    if (topics_.size() == kMostComparedTopics) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the rows go to more than ", kMostComparedTopics, " topics; choose some with --table"));
    }
    found = topic_numbers_.emplace(name, static_cast<uint16_t>(topics_.size())).first;
    topics_.push_back({std::string(name), HashBytes(name)});
    RETURN_IF_ERROR(NoteBounds(topics_.back()));
  }
  ComparedTopic& topic = topics_[found->second];
  if (topic.tables.empty() ||
      (topic.tables.back() != table && !absl::c_linear_search(topic.tables, table))) {
    topic.tables.push_back(table);
    topic.layout.Merge(layouts_[table].records);
  }
  return found->second;
}

// The record of a row without the cells that keep it from having one, for its topic and key.
Output ProcessConvertibleCells(Plan& plan, std::span<const Cell> cells) {
  std::vector<Cell> kept(cells.size());
  const auto process = [&] {
    return plan.Process({.operation = Operation::kRead, .after = kept}, {});
  };
  for (size_t i = 0; i < cells.size(); ++i) {
    kept[i] = cells[i];
    if (!process().ok()) kept[i] = Cell::Null();
  }
  return process();
}

absl::Status TableComparer::AddRow(uint16_t table, const RowVersion& version,
                                   std::span<const Cell> cells) {
  ComparedTable& compared = result_.tables[table];
  Plan& plan = *compared.table->plan;
  if (look_ == 0) {
    ++compared.rows;
    if (++rows_in_all_ % kRowsPerProgress == 0 && clock_.stop_requested()) return StopRequested();
  }
  const Change change = {.operation = Operation::kRead, .after = cells};
  Output records = plan.Process(change, {});
  const bool unsendable = !records.ok();
  if (unsendable && compared.first_fault.empty())
    compared.first_fault = std::string(records.status().message());
  if (HoldsStream(records.status())) records = ProcessConvertibleCells(plan, cells);
  if (!records.ok() && !HoldsStream(records.status())) return records.status();
  if (!records.ok() || records->empty() || !records->front().key) {
    if (look_ > 0) return absl::OkStatus();
    ++compared.states[unsendable ? KeyState::kUnsendable : KeyState::kFiltered];
    if (!unsendable) return absl::OkStatus();
    has_unkeyed_rows_[table] = true;
    KeyFinding finding;
    finding.state = KeyState::kUnsendable;
    finding.table = table;
    finding.key = plan.EventId(change);
    return visit_(finding);
  }
  const EncodedRecord& record = records->front();
  RecordReader& reader = context_.reader;
  reader.Reset();
  ASSIGN_OR_RETURN(const uint16_t topic, NoteTopic(record.topic, table));
  ASSIGN_OR_RETURN(const NullableBytes key, reader.Key(record));
  KeyedRow row = {
      FoldHash(topics_[topic].hash, HashBytes(key)), 0, version, table, topic, unsendable};
  if (suspects_ && !suspects_->filter.MayHave(row.key)) return absl::OkStatus();
  ASSIGN_OR_RETURN(
      const RecordState state,
      layouts_[table].records.Read(reader, record, details_ ? &scratch_.fields : nullptr, cells));
  if (state.kind != RecordState::Kind::kRow && !unsendable) {
    if (look_ == 0) ++compared.states[KeyState::kFiltered];
    return absl::OkStatus();
  }
  row.content = state.content;
  if (details_) {
    scratch_.names.assign(1, plan.EventId(change));
    if (scratch_.names[0].empty()) scratch_.names[0] = Excerpt(key.value_or(""));
    for (const int cell : compared.lookup_cells) {
      scratch_.names.push_back(
          absl::StrCat(cells[cell].state == Cell::State::kText ? "t" : "n", cells[cell].text));
    }
    ASSIGN_OR_RETURN(row.content, details_->Add(scratch_));
  }
  return join_->Add(row);
}

absl::Status TableComparer::AddRecord(uint16_t topic_number, const EncodedRecord& record,
                                      int64_t offset) {
  const ComparedTopic& topic = topics_[topic_number];
  if (look_ == 0 && ++result_.records % kRowsPerProgress == 0 && request_.progress &&
      result_.records < rows_in_all_)
    request_.progress(result_.records, rows_in_all_);
  RecordReader& reader = context_.topic_reader;
  reader.Reset();
  ASSIGN_OR_RETURN(const NullableBytes key, reader.Key(record));
  const uint64_t hash = FoldHash(topic.hash, HashBytes(key));
  if (key && suspects_ && !suspects_->filter.MayHave(hash)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const RecordState state,
                   topic.layout.Read(reader, record, details_ ? &scratch_.fields : nullptr));
  const int32_t partition = record.partition.value_or(0);
  KeyedRecord keyed = {.key = hash,
                       .content = state.content,
                       .offset = offset,
                       .time_ms = record.timestamp_ms.value_or(0),
                       .lsn = state.lsn,
                       .origin = state.origin,
                       .partition = partition,
                       .topic = topic_number,
                       .deletes = state.kind != RecordState::Kind::kRow,
                       .concurrent = IsAfter(topic.bounds.ends, partition, offset),
                       .recent = IsAfter(topic.earlier_ends, partition, offset)};
  if (state.kind == RecordState::Kind::kTruncate) join_->AddTruncate(keyed);
  if (!key || state.kind == RecordState::Kind::kTruncate) return absl::OkStatus();
  if (details_ && !keyed.deletes) {
    scratch_.names.resize(2);
    scratch_.names[0].assign(key->data(), key->size());
    scratch_.names[1] = std::string(record.key.value_or(""));
    ASSIGN_OR_RETURN(keyed.content, details_->Add(scratch_));
  }
  return join_->Add(keyed);
}

uint16_t TableComparer::TableOf(const KeyOutcome& outcome) const {
  if (outcome.row) return outcome.row->table;
  const KeyedRecord record = outcome.record.value_or(KeyedRecord());
  const std::vector<uint16_t>& tables = topics_[record.topic].tables;
  const auto found = absl::c_find_if(
      tables, [&](uint16_t table) { return layouts_[table].origin == record.origin; });
  return found == tables.end() ? tables.front() : *found;
}

// Why a key that differs may be no finding.
KeyState TableComparer::Explain(const KeyOutcome& outcome, uint16_t table) const {
  using enum KeyState;
  const KeyState state = outcome.state;
  if (IsInOrder(state) || state == kUnsendable) return state;
  const TableLayout& layout = layouts_[table];
  const KeyedRecord record = outcome.record.value_or(KeyedRecord());
  if (state == kSurplus && record.origin != 0 && record.origin != layout.origin) return kForeign;
  if (!(state == kMissing ? layout.sends_inserts
        : state == kStale ? layout.sends_updates
                          : layout.sends_deletes))
    return kFiltered;
  if (outcome.row ? !IsSent(sent_, outcome.row->version)
                  : sent_.kind != SentRowsPredicate::Kind::kAll)
    return kInFlight;
  // PostgreSQL streams a commit before others can see it, so a record from just before this look
  // may be newer than the row. And compaction may have removed the one record that was equal to it.
  if (record.recent) return kBusy;
  if (outcome.rows > 1 && outcome.record) return kSharedKey;
  if (outcome.row && !outcome.record && topics_[outcome.row->topic].bounds.has_expired)
    return kExpired;
  // Without a source block, it may be the key of a row that was not read.
  if (state == kSurplus && record.origin == 0 && uncompared_.Has(topics_[record.topic].name))
    return kSharedKey;
  // It may be the key of a row that yields none now.
  if (state == kSurplus && absl::c_any_of(topics_[record.topic].tables,
                                          [&](uint16_t each) { return has_unkeyed_rows_[each]; }))
    return kSharedKey;
  return state;
}

absl::Status TableComparer::Judge(KeyOutcome& outcome) {
  if (clock_.stop_requested()) return StopRequested();
  if (suspects_) {
    SpillSorter<uint64_t>& keys = suspects_->keys;
    while (keys.front() != nullptr && *keys.front() < outcome.key) RETURN_IF_ERROR(keys.Pop());
    if (keys.front() == nullptr || *keys.front() != outcome.key) return absl::OkStatus();
  }
  if (outcome.state == KeyState::kMatching && !outcome.row) return absl::OkStatus();
  const uint16_t table = TableOf(outcome);
  const KeyState state = Explain(outcome, table);
  const KeyedRecord record = outcome.record.value_or(KeyedRecord());
  const uint16_t topic = outcome.row ? outcome.row->topic : record.topic;
  const bool is_settled = IsInOrder(outcome.state) || state == KeyState::kForeign;
  if (look_ == 0 ? !is_settled : state == KeyState::kBusy && look_ + 1 < kMostLooks) {
    topics_[topic].needs_look = true;
    next_suspects_->filter.Add(outcome.key);
    return next_suspects_->keys.Add(outcome.key);
  }
  ++result_.tables[table].states[state];
  if (IsInOrder(state)) {
    if (outcome.record && outcome.record->concurrent) ++result_.changed_since;
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(details_->Read(outcome.row ? outcome.row->content : record.content, scratch_));
  KeyFinding finding = {state,
                        table,
                        topics_[topic].name,
                        Excerpt(scratch_.names.front()),
                        std::move(outcome.differences),
                        outcome.record ? std::optional(record.partition) : std::nullopt,
                        outcome.record ? std::optional(record.offset) : std::nullopt,
                        scratch_.names};
  if (outcome.row) finding.names.erase(finding.names.begin());
  return visit_(finding);
}

absl::Status TableComparer::Look() {
  next_suspects_ = std::make_unique<Suspects>();
  if (look_ > 0) details_ = std::make_unique<DetailFile>();
  std::set<uint16_t> tables;
  for (ComparedTopic& topic : topics_) {
    if (!topic.needs_look) continue;
    tables.insert(topic.tables.begin(), topic.tables.end());
    if (look_ > 0) RETURN_IF_ERROR(NoteBounds(topic));
  }
  join_.reset();
  join_ = std::make_unique<KeyJoin>(details_.get());
  for (const uint16_t table : tables) {
    RETURN_IF_ERROR(rows_.ScanAll(*result_.tables[table].table, /*versions=*/look_ > 0,
                                  [&](const RowVersion& version, std::span<const Cell> cells) {
                                    return AddRow(table, version, cells);
                                  }));
  }
  ASSIGN_OR_RETURN(sent_, request_.await_relay());
  for (size_t topic = 0; topic < topics_.size(); ++topic) {
    if (!std::exchange(topics_[topic].needs_look, false)) continue;
    std::vector<int64_t> offsets;
    const absl::Status status = scanner_.ReadOn(
        topics_[topic].name, offsets,
        [&](const auto& record, int64_t offset) { return AddRecord(topic, record, offset); });
    if (!absl::IsNotFound(status)) RETURN_IF_ERROR(status);
  }
  return join_->Run([&](uint16_t table) -> const RecordLayout& { return layouts_[table].records; },
                    [&](KeyOutcome& outcome) { return Judge(outcome); });
}

absl::Status TableComparer::Run() {
  scratch_.fields.with_texts = request_.with_values;
  ASSIGN_OR_RETURN(TableChoice choice, ChooseComparedTables(context_, rows_, request_));
  result_.tables = std::move(choice.tables);
  layouts_ = std::move(choice.layouts);
  uncompared_ = std::move(choice.uncompared);
  has_unkeyed_rows_.resize(layouts_.size());
  for (size_t table = 0; table < layouts_.size(); ++table) {
    if (result_.tables[table].skipped.empty())
      RETURN_IF_ERROR(NoteTopic(layouts_[table].topic, table).status());
  }
  for (; !topics_.empty(); ++look_) {
    RETURN_IF_ERROR(Look());
    if (next_suspects_->keys.size() == 0) break;
    suspects_ = std::move(next_suspects_);
    RETURN_IF_ERROR(suspects_->keys.Finish());
  }
  return absl::OkStatus();
}

}  // namespace

KeyStateCounts TableComparison::states() const {
  KeyStateCounts sum;
  for (const ComparedTable& table : tables) {
    for (size_t i = 0; i < kKeyStates; ++i) sum.counts[i] += table.states.counts[i];
  }
  return sum;
}

absl::Status CompareTables(const LayoutContext& context, const Clock& clock, RowScanner& rows,
                           TopicScanner& scanner, const ComparisonRequest& request,
                           TableComparison& result,
                           absl::FunctionRef<absl::Status(const KeyFinding&)> visit) {
  return TableComparer(context, clock, rows, scanner, request, result, visit).Run();
}

}  // namespace walpost
