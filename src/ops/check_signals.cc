// CheckSignals(), of checks.h.
#include "absl/strings/str_cat.h"
#include "walpost/feed/signal.h"
#include "walpost/ops/checks.h"
#include "walpost/ops/signal_file.h"

namespace walpost {
namespace {

// Events go on without signals, so this is no failure.
void AddSignalFinding(const std::string& channel, const absl::Status& status, Report& report) {
  report.Add(status.ok() ? Report::Level::kPass : Report::Level::kWarn, "signals",
             status.ok()
                 ? absl::StrCat("signals can be taken from ", channel)
                 : absl::StrCat("cannot take signals from ", channel, ": ", status.message()));
}

void CheckSignalTables(const TableFilter& capture, const DatabaseSample& sample, Report& report) {
  bool found = false;
  for (const std::vector<Table>* tables : {&sample.tables, &sample.unsuitable_tables}) {
    for (const Table& table : *tables) {
      if (!capture.IsSignalTable(table.schema, table.name)) continue;
      found = true;
      AddSignalFinding("the table " + table.QualifiedName(),
                       CheckSignalColumns(table.columns.size()), report);
    }
  }
  if (found || sample.tables.empty()) return;
  AddSignalFinding("the table",
                   absl::NotFoundError("`signal.data.collection` names none that exists"), report);
}

}  // namespace

void CheckSignals(Connector& connector, const DatabaseSample& sample, bool brokers_answer,
                  Report& report) {
  const SignalSettings& signals = connector.settings.signals;
  if (signals.from_table) CheckSignalTables(connector.settings.capture, sample, report);
  if (connector.signal_topic && brokers_answer)
    AddSignalFinding("the topic " + signals.topic, connector.signal_topic->Probe(), report);
  if (!signals.file.empty())
    AddSignalFinding("the file " + signals.file, SignalFile(signals, connector.clock).Probe(),
                     report);
}

}  // namespace walpost
