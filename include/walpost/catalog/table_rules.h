#pragma once

#include <string>

#include "walpost/model/table.h"

namespace walpost {

// What the catalog needs to know of the transforms, which lie above it.
class TableRules {
 public:
  virtual ~TableRules() = default;
  virtual bool IsOutbox(const Table& table) const = 0;
  // False if the transforms fail on the table, as a router does when it lacks a column.
  virtual bool Suits(const Table& table) const = 0;
  virtual bool Hides(const std::string& table, const std::string& column) const = 0;
};

}  // namespace walpost
