#include "walpost/postgres/copy_snapshot.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/postgres/copy_reader.h"
#include "walpost/postgres/row_order.h"
#include "walpost/postgres/table_reader.h"

namespace walpost {
namespace {

constexpr int kSilencesBeforeReport = 10;

// In the order of table.include.list, and within one of its patterns by name.
std::vector<Inventory::Captured> InListOrder(const Inventory& inventory, const NameFilter& list) {
  std::multimap<ptrdiff_t, const Inventory::Captured*> ranked;
  for (const Inventory::Captured& captured : inventory.captured()) {
    const auto matches = [&](const Regex& pattern) { return pattern.Matches(captured.state.name); };
    ranked.emplace(
        std::find_if(list.include.begin(), list.include.end(), matches) - list.include.begin(),
        &captured);
  }
  std::vector<Inventory::Captured> ordered;
  for (const auto& [rank, captured] : ranked) ordered.push_back(*captured);
  return ordered;
}

class CopySnapshot : public Snapshot {
 public:
  CopySnapshot(Connection connection, const Settings& settings,
               std::function<absl::Status()> while_silent)
      : connection_(std::move(connection)),
        settings_(settings),
        while_silent_(std::move(while_silent)),
        reader_(connection_, [this] { return OnSilence(); }) {}

  absl::Status Open(const std::string& exported_name, const SnapshotScope& scope);

  const std::vector<SnapshotTable>& tables() const override { return tables_; }
  uint32_t xid() const override { return xid_; }
  absl::StatusOr<std::optional<SnapshotRow>> Next() override;

 private:
  absl::Status OnSilence();
  absl::Status AddTable(const Inventory::Captured& captured);
  absl::StatusOr<std::string> Select(const Inventory::Captured& captured, const Table& table);

  Connection connection_;
  const Settings& settings_;
  std::function<absl::Status()> while_silent_;
  uint32_t xid_ = 0;
  bool only_pending_ = false;
  std::vector<SnapshotTable> tables_;
  std::vector<std::string> queries_;
  size_t current_ = 0;
  CopyReader reader_;
  std::array<CopyRow, 2> lines_;
  int silences_ = 0;
  size_t rows_ = 0;
};

absl::Status CopySnapshot::Open(const std::string& exported_name, const SnapshotScope& scope) {
  for (const std::string& statement : settings_.database.initial_statements)
    RETURN_IF_ERROR(connection_.Query(statement).status());
  ASSIGN_OR_RETURN(const Rows begun,
                   connection_.Query(absl::StrCat(
                       "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; ",
                       exported_name.empty() ? ""
                                             : absl::StrCat("SET TRANSACTION SNAPSHOT ",
                                                            QuoteLiteral(exported_name), "; "),
                       "SELECT pg_snapshot_xmax(pg_current_snapshot()) AS xid")));
  xid_ = begun.Oid(0, "xid");
  only_pending_ = scope.only_pending;
  const std::vector<std::string>& names = scope.names;
  ASSIGN_OR_RETURN(const Inventory inventory, Inventory::Read(connection_, settings_));
  for (const Inventory::Captured& captured : InListOrder(inventory, settings_.capture.tables)) {
    const std::string& name = captured.state.name;
    const bool wanted = names.empty() ? only_pending_ || settings_.snapshot.tables.Allows(name)
                                      : std::find(names.begin(), names.end(), name) != names.end();
    if (!wanted || captured.leaves.empty()) continue;
    const absl::Status status = AddTable(captured);
    if (absl::IsPermissionDenied(status)) {
      return absl::PermissionDeniedError(absl::StrCat(
          "cannot take the snapshot: ", status.message(), ". Its owner must run: GRANT SELECT ON ",
          captured.table.SqlName(), " TO ", QuoteIdentifier(PQuser(connection_.get())), ";"));
    }
    RETURN_IF_ERROR(Annotate(status, absl::StrCat("cannot take the snapshot of ", name)));
  }
  return absl::OkStatus();
}

absl::Status CopySnapshot::AddTable(const Inventory::Captured& captured) {
  // TRUNCATE and some forms of ALTER TABLE would make the table look empty to this snapshot.
  bool told = false;
  const absl::Status locked =
      connection_
          .Execute(absl::StrCat("LOCK TABLE ", captured.table.SqlName(), " IN ACCESS SHARE MODE"),
                   [&] {
                     if (!std::exchange(told, true))
                       LogInfo("the snapshot is waiting for a lock on ", captured.state.name);
                     return while_silent_();
                   })
          .status();
  if (SqlStateOf(locked) == "42P01") return absl::UnavailableError("it has just been dropped");
  RETURN_IF_ERROR(locked);
  SnapshotTable& table = tables_.emplace_back();
  ASSIGN_OR_RETURN(table.table, ReadTable(connection_, captured.table, /*for_snapshot=*/true));
  for (const CatalogTable& leaf : captured.leaves) table.estimated_rows += leaf.estimated_rows;
  ASSIGN_OR_RETURN(const std::string select, Select(captured, table.table));
  queries_.push_back(CopyOutSql(select, table.table.encoding));
  return absl::OkStatus();
}

absl::StatusOr<std::string> CopySnapshot::Select(const Inventory::Captured& captured,
                                                 const Table& table) {
  std::vector<std::string> columns(table.columns.size());
  std::transform(table.columns.begin(), table.columns.end(), columns.begin(),
                 [](const Column& column) { return QuoteIdentifier(column.name); });
  // As in Debezium, the rows of a table include those of the tables that inherit from it.
  std::string from = captured.table.SqlName();
  RowOrder order;
  if (only_pending_) {
    ASSIGN_OR_RETURN(order, RowOrder::Read(connection_, settings_, captured.table));
  }
  if (order.has_published_at) {
    if (!captured.table.partitioned) from = "ONLY " + from;
    from += order.PendingRowsClause();
  } else if (const auto custom = settings_.snapshot.selects.find(captured.state.name);
             custom != settings_.snapshot.selects.end()) {
    from = absl::StrCat("(", absl::StripSuffix(absl::StripAsciiWhitespace(custom->second), ";"),
                        "\n) AS chosen");
    ASSIGN_OR_RETURN(const Rows shape,
                     connection_.Query(absl::StrCat("SELECT * FROM ", from, " LIMIT 0")));
    const std::vector<std::string> offered = shape.ColumnNames();
    for (size_t i = 0; i < columns.size(); ++i) {
      if (std::find(offered.begin(), offered.end(), table.columns[i].name) == offered.end())
        columns[i] = "NULL";
    }
  } else if (captured.table.partitioned) {
    // Through the parent, which needs no grant on the partitions and reads them in their order.
    const auto oid = [](std::string* out, const CatalogTable& leaf) {
      absl::StrAppend(out, leaf.oid);
    };
    from = absl::StrCat(captured.table.SqlName(), " WHERE tableoid = ANY ('{",
                        absl::StrJoin(captured.leaves, ",", oid), "}'::oid[])");
  }
  return absl::StrCat("SELECT ", absl::StrJoin(columns, ", "), " FROM ", from);
}

absl::Status CopySnapshot::OnSilence() {
  if (++silences_ == kSilencesBeforeReport) {
    LogInfo("snapshot of ", tables_[current_].table.QualifiedName(),
            ": waiting for PostgreSQL after ", rows_, " rows in all");
  }
  return while_silent_();
}

absl::StatusOr<std::optional<SnapshotRow>> CopySnapshot::Next() {
  CopyRow& line = lines_[rows_ % lines_.size()];
  silences_ = 0;
  for (; current_ < tables_.size(); ++current_) {
    if (!reader_.active()) RETURN_IF_ERROR(reader_.Start(queries_[current_]));
    ASSIGN_OR_RETURN(const bool found, reader_.Next(line));
    if (!found) continue;
    const Table& table = tables_[current_].table;
    if (table.columns.empty()) line.cells.clear();
    if (line.cells.size() != table.columns.size())
      return absl::DataLossError(absl::StrCat("malformed snapshot row of ", table.QualifiedName()));
    ++rows_;
    return SnapshotRow{current_, line.cells};
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Snapshot>> OpenCopySnapshot(
    Connection connection, const Settings& settings, std::function<absl::Status()> while_silent,
    const std::string& exported_name, const SnapshotScope& scope) {
  auto snapshot =
      std::make_unique<CopySnapshot>(std::move(connection), settings, std::move(while_silent));
  RETURN_IF_ERROR(snapshot->Open(exported_name, scope));
  return snapshot;
}

}  // namespace walpost
