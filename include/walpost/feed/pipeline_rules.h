#pragma once

#include <string>

#include "walpost/catalog/table_rules.h"
#include "walpost/pipeline/pipeline.h"

namespace walpost {

// Answers the catalog's questions from the connector's pipeline.
class PipelineRules : public TableRules {
 public:
  explicit PipelineRules(Pipeline& pipeline) : pipeline_(pipeline) {}

  bool IsOutbox(const Table& table) const override { return pipeline_.Compile(table)->is_outbox; }
  bool Suits(const Table& table) const override { return pipeline_.Compile(table)->Check().ok(); }
  bool Hides(const std::string& table, const std::string& column) const override {
    return pipeline_.Hides(table, column);
  }

 private:
  Pipeline& pipeline_;
};

}  // namespace walpost
