#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/feed/reselection.h"
#include "walpost/ops/checks.h"
#include "walpost/postgres/catalog_listing.h"

namespace walpost {

void CheckLargeValues(Connector& connector, const CatalogTable& listed, const Table& table,
                      Report& report) {
  const Settings& settings = connector.settings;
  if (settings.outbox.polling || settings.snapshot.mode == SnapshotMode::kInitialOnly) return;
  const std::unique_ptr<Plan> plan = connector.pipeline->Compile(table);
  const std::vector<ReselectedCells> reselected = FindReselected(settings, table, *plan);
  if (!reselected.empty() && (!listed.readable || listed.row_security)) {
    report.Add(
        Report::Level::kFail, "table",
        absl::StrCat(
            "this role cannot reselect the columns of ", table.QualifiedName(), ": it needs ",
            listed.readable ? "BYPASSRLS" : "SELECT on the table and USAGE on its schema"));
  }
  if (plan->is_outbox || settings.skipped.updates) return;
  std::vector<std::string> columns;
  for (const SentCell& sent : plan->sent_cells) {
    const auto reads_it = [&](const ReselectedCells& cells) {
      return absl::c_linear_search(cells.if_unchanged, sent.cell);
    };
    const Column& column = table.columns[sent.cell];
    if (sent.may_hold_update && !column.in_replica_identity &&
        absl::c_none_of(reselected, reads_it))
      columns.push_back(column.name);
  }
  if (columns.empty()) return;
  report.Add(
      Report::Level::kWarn, "table",
      absl::StrCat("an update of ", table.QualifiedName(), " that leaves a large value of ",
                   absl::StrJoin(columns, " or "),
                   " untouched is a bad event: PostgreSQL does not send the value, and its type "
                   "has no placeholder. Run: ALTER TABLE ",
                   SqlName(listed), " REPLICA IDENTITY FULL;",
                   table.key.empty() ? ""
                                     : " or set post.processors=reselect and post.processors."
                                       "reselect.type=io.debezium.processors.reselect."
                                       "ReselectColumnsPostProcessor"));
}

}  // namespace walpost
