#include "walpost/postgres/copy_scan.h"

#include <algorithm>
#include <deque>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/stable_hash.h"
#include "walpost/base/status.h"
#include "walpost/catalog/table_builder.h"
#include "walpost/postgres/chunk_buffer.h"
#include "walpost/postgres/copy_reader.h"
#include "walpost/postgres/scan_order.h"
#include "walpost/postgres/sql_error.h"
#include "walpost/postgres/table_reader.h"

namespace walpost {
namespace {

using OrderKind = ScanOrder::Kind;
using OrderValues = std::vector<std::string>;

// Before the rows' width is known.
constexpr int64_t kFirstChunkRows = 1024;
constexpr int64_t kRowsPerPage = 64;
// The other chunks are gathered this often, so that their readers are soon free.
constexpr int kRowsBetweenGatherings = 256;
// No row has this offset in its page.
constexpr char kPlaceOffsetLimit[] = "65535";

class CopyScan : public TableScan {
 public:
  CopyScan(const Settings& settings, ChunkReaders& readers, CatalogTable listed,
           ScanRequest request)
      : settings_(settings),
        readers_(readers),
        listed_(std::move(listed)),
        request_(std::move(request)),
        position_(request_.from),
        chunk_rows_(std::min(request_.chunk_rows, kFirstChunkRows)) {}

  absl::Status Open(const Inventory& inventory, const Inventory::Captured& captured);

  const Table& table() const override { return table_; }
  const std::vector<std::string>& order_columns() const override { return order_.columns; }
  TableSurvey survey() const override { return survey_; }
  bool can_start_chunk() const override;
  absl::StatusOr<std::optional<ChunkMoment>> StartChunk() override;
  absl::Status Gather() override;
  absl::StatusOr<Next> Read(absl::Duration timeout) override;
  std::span<const Cell> row() const override {
    return std::span(row_.cells).first(table_.columns.size());
  }
  uint32_t row_xmin() const override {
    uint32_t xmin = 0;
    return has_xmin_ && absl::SimpleAtoi(row_.cells.back().text, &xmin) ? xmin : 0;
  }
  bool row_is_last() const override {
    return all_started_ && chunks_.size() == 1 && IsDrained(chunks_.front());
  }
  void RowIsDone() override;
  ScanPosition position() const override;
  void Suspend() override;

 private:
  struct Chunk {
    Chunk(Connection connection, size_t most_bytes, OrderValues chunk_end)
        : buffer(std::move(connection), most_bytes), end(std::move(chunk_end)) {}

    ChunkBuffer buffer;
    OrderValues end;  // None if it goes to the end of the table.
  };

  static bool IsDrained(const Chunk& chunk) {
    return !chunk.buffer.is_reading() && chunk.buffer.size() == 0;
  }
  ptrdiff_t CountReading() const {
    return absl::c_count_if(chunks_, [](const Chunk& chunk) { return chunk.buffer.is_reading(); });
  }
  void ListColumns();
  absl::StatusOr<OrderValues> FindValues(Connection& connection, const std::string& clauses) const;
  absl::Status FindLast(Connection& connection);
  absl::StatusOr<OrderValues> FindChunkEnd(Connection& connection) const;
  absl::Status StartSurvey(Connection connection);
  absl::Status GatherSurvey(ChunkBuffer& buffer);
  void Resize(const ChunkBuffer& buffer);
  absl::StatusOr<bool> IsNew();
  absl::StatusOr<Next> EndChunk();
  absl::Status StartOver();

  const Settings& settings_;
  ChunkReaders& readers_;
  CatalogTable listed_;
  ScanRequest request_;
  Table table_;
  ChosenRows rows_;
  ScanOrder order_;
  std::string definition_;
  std::string storage_;
  std::vector<std::string> list_;   // What is selected: the table's columns, then other terms.
  std::vector<size_t> term_cells_;  // Where each term is in that.
  ScanPosition position_;           // Unless `done_` has a row, which is then further.
  OrderValues started_through_;
  bool has_xmin_ = false;  // As the last of `list_`.
  bool all_started_ = false;
  bool suspended_ = false;
  int64_t chunk_rows_;
  ptrdiff_t most_readers_ = settings_.snapshot.readers;
  std::optional<ChunkBuffer> surveying_;
  TableSurvey survey_;
  std::deque<Chunk> chunks_;
  CopyRow row_;
  CopyRow done_;
  int until_gathering_ = 0;
  // For OrderKind::kGiven: the count and the checksum of the rows so far, and with row().
  std::pair<uint64_t, uint64_t> passed_;
  std::pair<uint64_t, uint64_t> passing_;
  std::pair<uint64_t, uint64_t> sent_before_;
};

absl::Status CopyScan::Open(const Inventory& inventory, const Inventory::Captured& captured) {
  ASSIGN_OR_RETURN(ChunkReaders::Reading reading, readers_.Begin(listed_, request_.as_of_anchor));
  definition_ = reading.definition;
  storage_ = reading.storage;
  ASSIGN_OR_RETURN(Connection * today, readers_.primary().Sql());
  ASSIGN_OR_RETURN(const TableFacts facts, ReadFactsOf(*today, listed_));
  table_ = CurrentTable(facts, listed_, captured.reported, /*for_snapshot=*/true);
  ASSIGN_OR_RETURN(rows_, ChooseRows(reading.connection, settings_, inventory, captured, request_));
  ASSIGN_OR_RETURN(
      order_, ScanOrder::Choose(*today, reading.connection, settings_, captured, facts, request_,
                                reading.moment.snapshot, storage_, rows_, position_));
  ListColumns();
  if (order_.kind != OrderKind::kGiven) {
    started_through_ = position_.after;
  } else if (position_.after.size() != 2 ||
             !absl::SimpleAtoi(position_.after[0], &sent_before_.first) ||
             !absl::SimpleAtoi(position_.after[1], &sent_before_.second)) {
    sent_before_ = {};
  }
  if (position_.last.empty()) RETURN_IF_ERROR(FindLast(reading.connection));
  if (request_.surveys) return StartSurvey(std::move(reading.connection));
  RETURN_IF_ERROR(reading.connection.Query("ROLLBACK").status());
  readers_.Return(std::move(reading.connection));
  return absl::OkStatus();
}

void CopyScan::ListColumns() {
  for (const Column& column : table_.columns) {
    const bool offered = !rows_.is_custom || absl::c_linear_search(rows_.offered, column.name);
    list_.push_back(offered ? QuoteIdentifier(column.name) : "NULL");
  }
  for (const std::string& term : order_.terms) {
    term_cells_.push_back(absl::c_find(list_, term) - list_.begin());
    if (term_cells_.back() == list_.size()) list_.push_back(term);
  }
  const auto is_nullable = [&](int column) { return table_.columns[column].nullable; };
  has_xmin_ =
      !order_.xmin.empty() && (table_.key.empty() || absl::c_any_of(table_.key, is_nullable));
  if (has_xmin_) list_.push_back(order_.xmin);
  if (list_.empty()) list_.emplace_back("NULL");
}

// The terms of the first row that the clauses choose, if any.
absl::StatusOr<OrderValues> CopyScan::FindValues(Connection& connection,
                                                 const std::string& clauses) const {
  CopyReader reader(connection, [this] { return readers_.primary().Query("SELECT").status(); });
  RETURN_IF_ERROR(WithoutData(reader.Start(
      CopyOutSql(absl::StrCat("SELECT ", order_.List(), " FROM ", rows_.from, clauses, " LIMIT 1"),
                 table_.encoding))));
  OrderValues values;
  for (CopyRow line;;) {
    ASSIGN_OR_RETURN(const bool found, reader.Next(line));
    if (!found) return values;
    for (const Cell& cell : line.cells) values.push_back(absl::CEscape(cell.text));
  }
}

// Rows that are added behind the last one are in the stream, and must not keep the scan going.
absl::Status CopyScan::FindLast(Connection& connection) {
  if (order_.kind == OrderKind::kKey) {
    ASSIGN_OR_RETURN(position_.last, FindValues(connection, " ORDER BY " + order_.List(" DESC")));
  } else if (order_.kind == OrderKind::kStorage) {
    ASSIGN_OR_RETURN(
        const Rows size,
        connection.Query("SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int8 "
                         "AS pages FROM unnest($1::oid || ARRAY(SELECT relid::oid FROM "
                         "pg_partition_tree($1::oid))) AS oid",
                         {absl::StrCat(listed_.oid)}));
    position_.last = {size.Text(0, "pages")};
  }
  return absl::OkStatus();
}

// Counting may take minutes, so like a chunk it is not waited for.
absl::Status CopyScan::StartSurvey(Connection connection) {
  const std::string rows = absl::StrCat(" FROM ", rows_.from, " WHERE ", rows_.where);
  std::string select = "SELECT count(*)" + rows;
  if (order_.kind == OrderKind::kKey) {
    select = absl::StrCat("SELECT (", select, "), ", order_.List(), rows, " ORDER BY ",
                          order_.List(" DESC"), " LIMIT 1");
  }
  return surveying_.emplace(std::move(connection), request_.chunk_bytes)
      .Start(CopyOutSql(select, table_.encoding));
}

absl::Status CopyScan::GatherSurvey(ChunkBuffer& buffer) {
  ASSIGN_OR_RETURN(std::optional<Connection> freed, buffer.Gather());
  if (!freed) return absl::OkStatus();
  readers_.Return(*std::move(freed));
  if (buffer.size() > 0) {
    CopyRow line = {.data = buffer.Take()};
    SplitCopyLine({line.data.bytes.get(), line.data.size_bytes}, line.cells);
    if (!absl::SimpleAtoi(line.cells.at(0).text, &survey_.rows)) survey_.rows = 0;
    for (size_t i = 1; i < line.cells.size() && i <= order_.columns.size(); ++i)
      survey_.last.push_back(absl::CEscape(line.cells[i].text));
  }
  surveying_.reset();
  return absl::OkStatus();
}

// None if the chunk is the last.
absl::StatusOr<OrderValues> CopyScan::FindChunkEnd(Connection& connection) const {
  if (order_.kind == OrderKind::kKey && !position_.last.empty()) {
    return FindValues(connection,
                      absl::StrCat(" WHERE ", order_.Compare(">", started_through_), " AND ",
                                   order_.Compare("<", position_.last), " ORDER BY ", order_.List(),
                                   " OFFSET ", chunk_rows_ - 1));
  }
  if (order_.kind != OrderKind::kStorage) return OrderValues();
  int64_t page = 0;
  int64_t pages = 0;
  const absl::string_view place =
      started_through_.empty() ? "(-1," : absl::string_view(started_through_[0]);
  if (!absl::SimpleAtoi(place.substr(1, place.find(',') - 1), &page) ||
      !absl::SimpleAtoi(position_.last.at(0), &pages)) {
    return OrderValues();
  }
  page += std::max<int64_t>(1, chunk_rows_ / kRowsPerPage);
  if (page + 1 >= pages) return OrderValues();
  OrderValues end = {absl::StrCat("(", page, ",", kPlaceOffsetLimit, ")")};
  end.resize(order_.terms.size(), "0");
  return end;
}

bool CopyScan::can_start_chunk() const {
  // One more chunk than readers, so that the server reads the next while this one is sent.
  return !all_started_ && !suspended_ && !surveying_ && std::ssize(chunks_) <= most_readers_ &&
         CountReading() < most_readers_;
}

absl::StatusOr<std::optional<ChunkMoment>> CopyScan::StartChunk() {
  absl::StatusOr<ChunkReaders::Reading> begun = readers_.Begin(listed_, request_.as_of_anchor);
  if (Classify(begun.status()) == Fault::kOutage && CountReading() > 0) {
    most_readers_ = CountReading();
    LogWarning(table_.QualifiedName(), " is read on ", most_readers_,
               " connections, fewer than snapshot.max.threads: ", begun.status().message());
    return std::nullopt;
  }
  ASSIGN_OR_RETURN(ChunkReaders::Reading reading, std::move(begun));
  if (reading.definition != definition_ || reading.storage != storage_) return RestartSession();
  // Without statistics the planner takes any range for a small one, and would sort the whole rest
  // of the table to find each chunk's end.
  if (order_.kind == OrderKind::kKey)
    RETURN_IF_ERROR(reading.connection.Query("SET LOCAL enable_sort = off").status());
  ASSIGN_OR_RETURN(const OrderValues end, FindChunkEnd(reading.connection));
  const bool ends_at_last = end.empty() && order_.kind == OrderKind::kKey;
  // A SELECT of the user's may have NULL in a term, and such a row must not be passed over.
  const std::string select = absl::StrCat(
      "SELECT ", absl::StrJoin(list_, ", "), " FROM ", rows_.from, " WHERE ", rows_.where, " AND ",
      PartCondition(order_, request_, reading.moment.snapshot), " AND (",
      order_.After(started_through_), rows_.is_custom ? ") IS NOT FALSE AND " : ") AND ",
      order_.Compare("<=", ends_at_last ? position_.last : end),
      order_.terms.empty() ? "" : " ORDER BY " + order_.List());
  Chunk& chunk = chunks_.emplace_back(std::move(reading.connection), 2 * request_.chunk_bytes, end);
  RETURN_IF_ERROR(chunk.buffer.Start(CopyOutSql(select, table_.encoding)));
  all_started_ = end.empty();
  started_through_ = end;
  return std::move(reading.moment);
}

absl::Status CopyScan::Gather() {
  if (surveying_) return GatherSurvey(*surveying_);
  until_gathering_ = kRowsBetweenGatherings;
  for (Chunk& chunk : chunks_) {
    ASSIGN_OR_RETURN(std::optional<Connection> freed, chunk.buffer.Gather());
    if (!freed) continue;
    readers_.Return(*std::move(freed));
    Resize(chunk.buffer);
  }
  return absl::OkStatus();
}

// A range may hold few of the wanted rows and the next many, so the size grows by steps.
void CopyScan::Resize(const ChunkBuffer& buffer) {
  const auto fitting = static_cast<int64_t>(chunk_rows_ * request_.chunk_bytes /
                                            std::max<size_t>(1, buffer.bytes()));
  chunk_rows_ = std::clamp<int64_t>(fitting, 1, std::min(request_.chunk_rows, 4 * chunk_rows_));
}

absl::StatusOr<TableScan::Next> CopyScan::Read(absl::Duration timeout) {
  while (true) {
    if (suspended_) return RestartSession();
    if (surveying_) {
      surveying_->Await(timeout);
      RETURN_IF_ERROR(Gather());
    }
    if (chunks_.empty()) return all_started_ ? Next::kTableEnd : Next::kPending;
    ChunkBuffer& buffer = chunks_.front().buffer;
    // A row is given out only once it is known whether another follows.
    const auto is_ready = [&] { return buffer.size() > 1 || !buffer.is_reading(); };
    if (--until_gathering_ < 0 || !is_ready()) RETURN_IF_ERROR(Gather());
    if (!is_ready() && timeout > absl::ZeroDuration()) {
      buffer.Await(timeout);
      RETURN_IF_ERROR(Gather());
    }
    if (!is_ready()) return Next::kPending;
    if (buffer.size() == 0) return EndChunk();
    row_.data = buffer.Take();
    ASSIGN_OR_RETURN(const bool is_new, IsNew());
    if (is_new) return Next::kRow;
    RowIsDone();
  }
}

void CopyScan::RowIsDone() {
  std::swap(row_, done_);
  passed_ = passing_;
}

// Splits the line, and says whether no earlier scan has given it out.
absl::StatusOr<bool> CopyScan::IsNew() {
  SplitCopyLine({row_.data.bytes.get(), row_.data.size_bytes}, row_.cells);
  if (row_.cells.size() != list_.size())
    return absl::DataLossError(absl::StrCat("malformed snapshot row of ", table_.QualifiedName()));
  if (order_.kind != OrderKind::kGiven) [[likely]] {
    return true;
  }
  // The rows' order does not matter to the sum, and with a key neither do their other values.
  uint64_t hash = 0;
  for (size_t i = 0; i < table_.columns.size(); ++i) {
    if (table_.key.empty() || absl::c_linear_search(table_.key, static_cast<int>(i)))
      hash = hash * 31 + StableHash(row_.cells[i].text);
  }
  passing_ = {passed_.first + 1, passed_.second + (hash ^ hash >> 29) * 0x9e3779b97f4a7c15};
  if (passing_.first == sent_before_.first && passing_ != sent_before_) return StartOver();
  return passing_.first > sent_before_.first;
}

absl::StatusOr<TableScan::Next> CopyScan::EndChunk() {
  if (passed_.first < sent_before_.first) return StartOver();
  position_ = position();
  done_.data = {};
  if (!chunks_.front().end.empty()) position_.after = chunks_.front().end;
  chunks_.pop_front();
  return Next::kChunkEnd;
}

absl::Status CopyScan::StartOver() {
  LogWarning("the snapshot of ", table_.QualifiedName(),
             " starts again: its query no longer begins with the rows that were sent");
  position_.after.clear();
  passed_ = sent_before_ = {};
  return RestartSession();
}

ScanPosition CopyScan::position() const {
  ScanPosition position = position_;
  if (order_.kind == OrderKind::kGiven) {
    if (passed_.first > sent_before_.first)
      position.after = {absl::StrCat(passed_.first), absl::StrCat(passed_.second)};
    return position;
  }
  const auto is_known = [&](size_t cell) { return done_.cells[cell].state == Cell::State::kText; };
  if (!done_.data.bytes || !absl::c_all_of(term_cells_, is_known)) return position;
  position.after.clear();
  for (const size_t cell : term_cells_)
    position.after.push_back(absl::CEscape(done_.cells[cell].text));
  return position;
}

void CopyScan::Suspend() {
  suspended_ |= surveying_.has_value();
  surveying_.reset();
  for (Chunk& chunk : chunks_) {
    suspended_ |= chunk.buffer.is_reading();
    chunk.buffer.Abandon();
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<TableScan>> OpenCopyScan(const Settings& settings,
                                                        ChunkReaders& readers,
                                                        const Inventory& inventory,
                                                        const Inventory::Captured& captured,
                                                        const ScanRequest& request) {
  auto scan = std::make_unique<CopyScan>(settings, readers, captured.table, request);
  RETURN_IF_ERROR(scan->Open(inventory, captured));
  return scan;
}

}  // namespace walpost
