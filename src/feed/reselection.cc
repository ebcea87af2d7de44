#include "walpost/feed/reselection.h"

#include <bit>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/arena.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

const char* WhyNotReselected(RowLookup::Outcome outcome) {
  if (outcome == RowLookup::Outcome::kRowGone) return "the row no longer exists";
  if (outcome == RowLookup::Outcome::kKeyNotUnique) return "its key does not identify one row";
  return "the table or one of the columns has since been dropped or changed";
}

class ReselectingPlan final : public Plan {
 public:
  ReselectingPlan(std::unique_ptr<Plan> plan, std::vector<ReselectedCells> reselected,
                  const Table& table, Pipeline& pipeline, RowLookup& lookup)
      : Plan(*plan),
        plan_(std::move(plan)),
        reselected_(std::move(reselected)),
        table_(table),
        pipeline_(pipeline),
        lookup_(lookup) {}

  Output Process(const Change& change, const Provenance& provenance) override {
    if (change.operation != Operation::kInsert && change.operation != Operation::kUpdate)
      return plan_->Process(change, provenance);
    row_.assign(change.after.begin(), change.after.end());
    for (size_t i = 0; i < change.before.size(); ++i) {
      if (row_[i].state == Cell::State::kUnchanged && change.before[i].state == Cell::State::kText)
        row_[i] = change.before[i];
    }
    Change filled = change;
    filled.after = row_;
    memory_.Reset();
    absl::Status status;
    for (const ReselectedCells& cells : reselected_) {
      if (status.ok()) status = Reselect(cells, filled, provenance.xid);
    }
    // Even after a failure, since only the plan knows whether the change would be sent at all, and
    // Retract() applies to the last change that it saw.
    Output output = plan_->Process(filled, provenance);
    if (status.ok() || (output.ok() && output->empty() && HoldsStream(status))) return output;
    pipeline_.Retract();
    return status;
  }

  absl::Status Check() override { return plan_->Check(); }
  std::string EventId(const Change& change) const override { return plan_->EventId(change); }
  std::vector<KeptCell> Keep(std::span<const Cell> row) const override { return plan_->Keep(row); }
  absl::Status CheckKeep(const Change& change) const override { return plan_->CheckKeep(change); }

 private:
  absl::Status Reselect(const ReselectedCells& cells, const Change& change, uint32_t xid) {
    const auto is = [this](Cell::State state) {
      return [this, state](int cell) { return row_[cell].state == state; };
    };
    wanted_.clear();
    absl::c_copy_if(cells.if_unchanged, std::back_inserter(wanted_), is(Cell::State::kUnchanged));
    absl::c_copy_if(cells.if_null, std::back_inserter(wanted_), is(Cell::State::kNull));
    if (wanted_.empty()) return absl::OkStatus();
    RowLookup::Outcome outcome = RowLookup::Outcome::kKeyNotUnique;
    if (absl::c_all_of(cells.key, is(Cell::State::kText))) {
      ASSIGN_OR_RETURN(outcome, lookup_.Fill({table_, xid, cells.key, wanted_}, row_));
    }
    if (outcome == RowLookup::Outcome::kFound) {
      // The next post-processor's look-up would overwrite these.
      if (&cells == &reselected_.back()) return absl::OkStatus();
      for (const int cell : wanted_) row_[cell].text = memory_.Copy(row_[cell].text);
      return absl::OkStatus();
    }
    if (cells.must_find) {
      return EventFault("its columns cannot be reselected, because ", WhyNotReselected(outcome),
                        "; with reselect.error.handling.mode=warn it is sent without them");
    }
    // The row's delete or its change of key is still to come in the stream, and replaces this
    // record. So a null misleads nobody for long, where a hold would stop every table.
    for (const SentCell& sent : sent_cells) {
      if (outcome == RowLookup::Outcome::kRowGone && !sent.has_placeholder &&
          absl::c_linear_search(wanted_, sent.cell))
        row_[sent.cell] = Cell::Null();
    }
    if (std::has_single_bit(++misses_)) {
      LogWarning("the columns of event ", EventId(change), " of ", table_.QualifiedName(),
                 " are not reselected, because ", WhyNotReselected(outcome), " (", misses_,
                 " such events so far)");
    }
    return absl::OkStatus();
  }

  std::unique_ptr<Plan> plan_;
  std::vector<ReselectedCells> reselected_;
  const Table& table_;
  Pipeline& pipeline_;
  RowLookup& lookup_;
  std::vector<Cell> row_;
  std::vector<int> wanted_;
  Arena memory_;
  uint64_t misses_ = 0;
};

}  // namespace

std::vector<ReselectedCells> FindReselected(const Settings& settings, const Table& table,
                                            const Plan& plan) {
  std::vector<ReselectedCells> reselected;
  for (const Reselection& rule : settings.reselections) {
    ReselectedCells cells = {.key = rule.by_record_key ? plan.key_cells : table.key,
                             .must_find = rule.must_find};
    for (const SentCell& sent : plan.sent_cells) {
      const Column& column = table.columns[sent.cell];
      if (!rule.columns.Allows(absl::StrCat(table.QualifiedName(), ":", column.name))) continue;
      // To Debezium an unchanged value with no placeholder is a null, and a NULL is its default.
      if (rule.unchanged_values || (rule.null_values && !sent.has_placeholder))
        cells.if_unchanged.push_back(sent.cell);
      if (rule.null_values && !sent.has_default) cells.if_null.push_back(sent.cell);
    }
    if (!cells.key.empty() && !(cells.if_unchanged.empty() && cells.if_null.empty()))
      reselected.push_back(std::move(cells));
  }
  return reselected;
}

std::unique_ptr<Plan> WithReselection(std::unique_ptr<Plan> plan, const Settings& settings,
                                      const Table& table, Pipeline& pipeline, RowLookup& lookup) {
  std::vector<ReselectedCells> reselected = FindReselected(settings, table, *plan);
  if (reselected.empty()) return plan;
  return std::make_unique<ReselectingPlan>(std::move(plan), std::move(reselected), table, pipeline,
                                           lookup);
}

}  // namespace walpost
