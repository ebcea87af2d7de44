// What the config says of single columns: which are left out, masked, cut short or part of the key.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/arena.h"
#include "walpost/base/regex.h"
#include "walpost/config/settings.h"
#include "walpost/model/schema.h"
#include "walpost/model/table.h"

namespace walpost {

// Replaces a value that is text or null.
using Rewrite = std::function<Value(Value, Arena&)>;

struct ColumnTreatment {
  Rewrite in_record;  // Unset if the value goes as it is.
  std::vector<std::pair<std::string, std::string>> schema_parameters;
  absl::Status fault;  // Why the value must not be sent.
};

class ColumnRules {
 public:
  static absl::StatusOr<ColumnRules> Read(const Options& options);

  bool Includes(const Table& table, const Column& column) const;
  // Whether column.mask.* names the column.
  bool Masks(const Table& table, const Column& column) const;
  // `schema` is that of the column's values.
  ColumnTreatment Treatment(const Table& table, const Column& column, const Schema& schema) const;
  // For the column's text in a dead letter or a log, where a mask holds for any type. May be unset.
  Rewrite InReports(const Table& table, const Column& column) const;
  // Indexes of the columns that message.key.columns names, else the table's own key.
  std::vector<int> KeyColumns(const Table& table) const;
  // A TableFault if that key is not known, or has a masked column.
  absl::Status CheckKey(const Table& table) const;
  absl::Status CheckKeyIsUnmasked(const Table& table) const;

 private:
  struct Rule {
    // Where several rules name one column, the first kind here wins.
    enum class Kind { kStars, kHash, kTruncate, kDescribeColumn, kDescribeType };

    Kind kind = Kind::kStars;
    NameFilter names;
    int length = 0;
    Rewrite mask;
  };

  // One column of one entry of message.key.columns.
  struct ChosenColumn {
    Regex pattern;
    // Both are set if the entry names one table and this one column, rather than patterns.
    std::optional<Regex> table;
    std::string name;
  };

  std::vector<int> ChosenKey(const Table& table) const;
  absl::Status ReadRule(const Options& options, const std::string& key);
  absl::Status ReadKeyColumns(const Options& options);
  // Only a column with a type can match a rule on types.
  const Rule* FindRule(const Table& table, const Column& column) const;

  NameFilter filter_;
  std::vector<Rule> rules_;
  std::vector<ChosenColumn> key_columns_;
};

// Replaces text by the hexadecimal digest of `salt` and the text, which is first serialised as by
// Java's ObjectOutputStream if `serialised`. Unset if there is no such algorithm.
Rewrite HashMask(absl::string_view algorithm, std::string salt, bool serialised);

}  // namespace walpost
