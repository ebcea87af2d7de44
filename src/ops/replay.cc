#include "walpost/ops/replay.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"

namespace walpost {
namespace {

constexpr size_t kMostSamples = 20;

// Counts and samples what is chosen, and sends nothing.
class ReplayPreview : public ReplayOutput {
 public:
  ReplayPreview(const EventChoice& choice, std::string topic) : topic_(std::move(topic)) {
    for (const std::string& id : choice.ids) unseen_ids_.emplace(absl::AsciiStrToLower(id), id);
  }

  absl::Status Send(const std::string& id, const Output& records) override {
    unseen_ids_.erase(absl::AsciiStrToLower(id));
    if (records.ok() && records->empty()) return absl::OkStatus();
    ++report_.chosen;
    last_is_bad_ = false;
    ReplayReport::Sample sample = {id};
    if (records.ok()) {
      sample.topic = topic_.empty() ? std::string(records->front().topic) : topic_;
      ++report_.topics[sample.topic];
    }
    if (report_.samples.size() < kMostSamples) report_.samples.push_back(std::move(sample));
    return Amend(id, records);
  }

  absl::Status Amend(const std::string& /*id*/, const Output& records) override {
    if (!HoldsStream(records.status())) return records.status();
    if (std::exchange(last_is_bad_, true)) return absl::OkStatus();
    ++report_.bad;
    if (report_.chosen == std::ssize(report_.samples))
      report_.samples.back().fault = std::string(records.status().message());
    return absl::OkStatus();
  }

  absl::Status Confirm() override { return absl::OkStatus(); }

  void LeaveOutInFlight(const std::string& id) {
    unseen_ids_.erase(absl::AsciiStrToLower(id));
    ++report_.in_flight;
  }

  ReplayReport Finish() {
    for (const auto& [lower, id] : unseen_ids_) report_.unknown_ids.push_back(id);
    return std::move(report_);
  }

 private:
  std::string topic_;
  std::map<std::string, std::string> unseen_ids_;
  ReplayReport report_;
  bool last_is_bad_ = false;
};

absl::StatusOr<RowFilter> FilterOf(const EventChoice& choice, const PlannedTable& table) {
  const RouterColumns& columns = table.plan->router;
  if (!choice.types.empty() && !table.FindColumn(columns.type)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--type: ", table.name(), " has no column type or event_type; set the ",
                     "router's table.field.event.type to the column"));
  }
  RowFilter filter = {choice.range,
                      {{columns.id, choice.ids, /*as_text=*/false},
                       {columns.key, choice.keys},
                       {columns.type, choice.types},
                       {columns.route, choice.aggregate_types}}};
  std::erase_if(filter.choices, [](const RowFilter::Choice& one) { return one.values.empty(); });
  return filter;
}

absl::Status ChooseRows(Outbox& outbox, const EventChoice& choice, bool to_own_topic,
                        ReplayPreview& preview, SpillSorter<RowRef>& rows) {
  ASSIGN_OR_RETURN(const std::vector<const PlannedTable*> tables, outbox.EventTables());
  // A row that the relay has yet to send is left out. Its replay would overtake the earlier events
  // of its key. And consumers may hold back the side effects of a replay, and would then drop the
  // real event as a repeat, so that those effects would never happen.
  SentRowsPredicate sent;
  if (to_own_topic) {
    ASSIGN_OR_RETURN(const RelayProgress progress, outbox.BeginSnapshot());
    if (progress.has_relay) sent = progress.sent;
  }
  const int64_t now_us = outbox.clock().WallTimeUs();
  for (const PlannedTable* table : tables) {
    const auto choose = [&](const RowRef& row, bool is_sent, std::span<const Cell> cells) {
      const Change change = {.after = cells};
      const std::string id = table->plan->EventId(change);
      if (!is_sent) {
        preview.LeaveOutInFlight(id);
        return absl::OkStatus();
      }
      const Output records = table->plan->Process(change, ProvenanceOf(row, now_us));
      RETURN_IF_ERROR(preview.Send(id, records));
      return records.ok() && records->empty() ? absl::OkStatus() : rows.Add(row);
    };
    ASSIGN_OR_RETURN(const RowFilter filter, FilterOf(choice, *table));
    RETURN_IF_ERROR(outbox.database().Scan(*table, filter, sent, choose));
  }
  if (to_own_topic) RETURN_IF_ERROR(outbox.database().EndSnapshot());
  return rows.Finish();
}

}  // namespace

absl::StatusOr<ReplayReport> Replay(Outbox& outbox, const EventChoice& choice,
                                    ReplayOptions options, bool send) {
  ReplayPreview preview(choice, options.topic);
  SpillSorter<RowRef> rows;
  LetterReplay letters = outbox.Letters(choice);
  RETURN_IF_ERROR(choice.dead_letters
                      ? letters.Pump(1, preview).status()
                      : ChooseRows(outbox, choice, options.topic.empty(), preview, rows));
  ReplayReport report = preview.Finish();
  if (!send || report.chosen == 0) return report;

  options.replay_mark = FormatUtc(outbox.clock().WallTimeUs());
  options.total = report.chosen;
  ASSIGN_OR_RETURN(report.sent, choice.dead_letters ? outbox.Resend(letters, options)
                                                    : outbox.ResendRows(rows, options));
  return report;
}

}  // namespace walpost
