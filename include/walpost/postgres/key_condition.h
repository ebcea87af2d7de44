#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace walpost {

// A condition for the rows that have one of some keys, which an index on those columns can serve.
class KeyCondition {
 public:
  explicit KeyCondition(std::vector<std::string> columns) : columns_(std::move(columns)) {}

  // One UTF-8 text for each column. Unset is NULL.
  void Add(const std::vector<std::optional<std::string>>& key);
  // Whether a longer one would be slow to plan, or too long to store.
  bool full() const;
  std::string Sql() const;

 private:
  std::vector<std::string> columns_;
  std::string values_;  // For a key of one column.
  std::string alternatives_;
  int alternative_count_ = 0;
};

}  // namespace walpost
