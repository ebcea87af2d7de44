// Finding rows by the text of their key.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/postgres/connection.h"

namespace walpost {

// How to compare a column of one type with a literal, so that an index on it can serve.
// `column = '...'` will not do for all: an extension's operator may be outside the search path, and
// the server infers no usable type for the literal beside a composite, a domain or a regclass.
class KeyEquality {
 public:
  static absl::StatusOr<KeyEquality> Read(Connection& connection, uint32_t type_oid);

  std::string Sql(absl::string_view column, absl::string_view text) const;
  // Whether "=" and IN need no cast.
  bool is_plain() const { return type_.empty(); }

 private:
  std::string type_;  // Both sides are cast to it.
  std::string operator_ = "=";
};

// A condition for the rows that have one of some keys.
class KeyCondition {
 public:
  struct Part {
    std::string column;
    KeyEquality equality;
  };

  explicit KeyCondition(std::vector<Part> parts) : parts_(std::move(parts)) {}

  // One UTF-8 text for each column. Unset is NULL.
  void Add(const std::vector<std::optional<std::string>>& key);
  // Whether a longer one would be slow to plan, or too long to store.
  bool full() const;
  std::string Sql() const;

 private:
  std::vector<Part> parts_;
  std::string values_;  // For a plain key of one column.
  std::string alternatives_;
  int alternative_count_ = 0;
};

}  // namespace walpost
