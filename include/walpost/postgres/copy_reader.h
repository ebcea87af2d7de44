// Reads COPY TO STDOUT in its text format, a row at a time.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/model/change.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// The cells borrow from `data`, and stay valid when the row is moved.
struct CopyRow {
  CopyData data;
  std::vector<Cell> cells;
};

// One thread. The connection must outlive it, and runs nothing else until the last row is read. A
// COPY that is left unfinished is cancelled in the server, and its connection is of no more use.
class CopyReader {
 public:
  // `while_silent` runs about twice a second while the server sends nothing, and may end the wait.
  explicit CopyReader(Connection& connection, std::function<absl::Status()> while_silent = nullptr)
      : connection_(connection), while_silent_(std::move(while_silent)) {}
  CopyReader(const CopyReader&) = delete;
  CopyReader& operator=(const CopyReader&) = delete;
  ~CopyReader();

  // Runs statements of which the last is from CopyOutSql().
  absl::Status Start(const std::string& sql);
  // Whether a COPY has started and not yet ended.
  bool active() const { return active_; }
  // False after the last row. Reusing `row` reuses its memory.
  absl::StatusOr<bool> Next(CopyRow& row);

 private:
  Connection& connection_;
  std::function<absl::Status()> while_silent_;
  bool active_ = false;
};

// Pass Table::encoding. If the server had to convert the text, one byte that it cannot convert
// would fail the whole COPY, and not just its own row.
std::string CopyOutSql(absl::string_view select, absl::string_view encoding);

// Splits one line and undoes its escapes, in place.
void SplitCopyLine(std::span<char> line, std::vector<Cell>& cells);

}  // namespace walpost
