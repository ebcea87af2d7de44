// Debezium's signals, as users write them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "walpost/base/regex.h"
#include "walpost/model/change.h"
#include "walpost/model/table.h"

namespace walpost {

struct Signal {
  // A watermark is a row that Debezium wrote for itself before a takeover.
  enum class Action { kExecute, kStop, kPause, kResume, kLog, kWatermark };

  struct Condition {
    Regex tables;
    std::string filter;
  };

  std::string id;
  Action action = Action::kLog;
  bool blocking = false;
  std::vector<Regex> collections;
  std::vector<Condition> conditions;
  std::string surrogate_key;
  std::string message;
};

// These fill in `signal.id` first, if there is one, so that a failure can be logged with it. An
// error names the cause and never quotes a filter.

// From a row of the signal table, whose columns count by position.
absl::Status ParseSignalRow(const Table& table, std::span<const Cell> row, Signal& signal);
// From a record of the signal topic or a line of the signal file.
absl::Status ParseSignalMessage(absl::string_view text, Signal& signal);

// Whether a table with this many columns can be the signal table.
absl::Status CheckSignalColumns(size_t count);

}  // namespace walpost
