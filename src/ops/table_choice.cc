#include "walpost/ops/table_choice.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

absl::StatusOr<TableLayout> ProbeTable(const LayoutContext& context, RowScanner& rows,
                                       const PlannedTable& table) {
  ASSIGN_OR_RETURN(const std::vector<KeptCell> initial, rows.ReadInitialValues(table));
  absl::StatusOr<TableLayout> layout =
      ProbeLayout(context, table, std::vector<Cell>(table.table.columns.size()), initial);
  if (Classify(layout.status()) != Fault::kEvent) return layout;
  // The transforms go by the data, so it takes a real row.
  RETURN_IF_ERROR(rows.ScanAll(table, false, [&](const RowVersion&, std::span<const Cell> cells) {
    if (Classify(layout.status()) == Fault::kEvent)
      layout = ProbeLayout(context, table, cells, initial);
    return absl::OkStatus();
  }));
  return layout;
}

std::vector<int> LookupCellsOf(const LayoutContext& context, const PlannedTable& table) {
  const auto is_hidden = [&](int cell) {
    return context.pipeline.Hides(table.name(), table.table.columns[cell].name);
  };
  if (!table.table.key.empty() && absl::c_none_of(table.table.key, is_hidden))
    return table.table.key;
  return context.rows.columns.KeyColumns(table.table);
}

void AddTopicOf(const PlannedTable& table, UncomparedTopics& topics) {
  const std::vector<Cell> row(table.table.columns.size());
  const Output records = table.plan->Process({.after = row}, {});
  if (!records.ok() || table.plan->rows_choose_topic) {
    topics.any = true;
  } else if (!records->empty()) {
    topics.names.emplace(records->front().topic);
  }
}

}  // namespace

absl::StatusOr<TableChoice> ChooseComparedTables(const LayoutContext& context, RowScanner& rows,
                                                 const ComparisonRequest& request) {
  std::vector<absl::StatusOr<TableLayout>> layouts;
  std::set<std::string> chosen_topics;
  for (const PlannedTable* table : request.tables) {
    const absl::StatusOr<TableLayout>& layout =
        layouts.emplace_back(ProbeTable(context, rows, *table));
    if (!layout.ok() && !HoldsStream(layout.status())) return layout.status();
    if (layout.ok() && absl::c_linear_search(request.chosen, table))
      chosen_topics.insert(layout->topic);
  }
  TableChoice choice;
  for (size_t i = 0; i < layouts.size(); ++i) {
    const PlannedTable& table = *request.tables[i];
    absl::StatusOr<TableLayout>& layout = layouts[i];
    const bool is_chosen = request.chosen.empty() ||
                           absl::c_linear_search(request.chosen, &table) ||
                           (layout.ok() && chosen_topics.contains(layout->topic));
    // An event's fault is left only if none of the table's rows yields a record.
    if (layout.ok() ? !is_chosen && table.plan->rows_choose_topic
                    : Classify(layout.status()) != Fault::kEvent)
      AddTopicOf(table, choice.uncompared);
    if (!is_chosen) continue;
    ComparedTable& compared = choice.tables.emplace_back();
    compared.table = &table;
    compared.skipped = std::string(layout.status().message());
    compared.lookup_cells = LookupCellsOf(context, table);
    choice.layouts.push_back(std::move(layout).value_or(TableLayout()));
  }
  for (const PlannedTable* table : request.others) AddTopicOf(*table, choice.uncompared);
  return choice;
}

}  // namespace walpost
