#include "walpost/outbox/resender.h"

#include <algorithm>

#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/outbox/reconcile.h"

namespace walpost {
namespace {

// A broker that is creating a topic says for a moment that there is none.
constexpr absl::Duration kNewTopicGrace = absl::Seconds(5);
// After a wait, this much may be made up for at once.
constexpr absl::Duration kLongestBurst = absl::Milliseconds(20);
constexpr int64_t kMostFetchedRows = 1000;
constexpr int64_t kMostLoggedEvents = 100;

}  // namespace

Resender::Resender(const Parts& parts, ResendOptions options, int64_t total)
    : clock_(parts.clock), settings_(parts.settings), options_(std::move(options)), total_(total) {
  settings_.exactly_once = false;
}

// The producer reports to the courier until it is closed.
Resender::~Resender() {
  if (sink_) sink_->Close();
}

absl::StatusOr<std::unique_ptr<Resender>> Resender::Open(const Parts& parts, ResendOptions options,
                                                         int64_t total) {
  std::unique_ptr<Resender> resender(new Resender(parts, std::move(options), total));
  ASSIGN_OR_RETURN(resender->sink_, KafkaSink::Create(resender->settings_, parts.clock));
  // The courier would wait minutes for brokers that are not there.
  const absl::Status reached =
      resender->sink_->Describe(parts.settings.kafka.position_topic).status();
  if (absl::IsDeadlineExceeded(reached)) return reached;
  resender->courier_ =
      std::make_unique<SendWindow>(parts.clock, *resender->sink_, parts.connector_status);
  RETURN_IF_ERROR(resender->courier_->Open(Transactions::kNone));
  return resender;
}

absl::Status Resender::Pace() {
  RETURN_IF_ERROR(courier_->Interruption());
  if (options_.rate == 0) return absl::OkStatus();
  next_turn_ = std::max(next_turn_, clock_.Now() - kLongestBurst);
  while (clock_.Now() < next_turn_) {
    clock_.Sleep(std::min(next_turn_ - clock_.Now(), absl::Milliseconds(100)));
    RETURN_IF_ERROR(courier_->Wait(absl::ZeroDuration()));
    RETURN_IF_ERROR(courier_->Interruption());
  }
  next_turn_ += absl::Seconds(1) / options_.rate;
  return absl::OkStatus();
}

absl::Status Resender::Admit(const EncodedRecord& record) {
  absl::Status verdict = courier_->Admit(record).status();
  if (Classify(verdict) != Fault::kTopic) return verdict;
  for (const absl::Time until = clock_.Now() + kNewTopicGrace;
       Classify(verdict) == Fault::kTopic && clock_.Now() < until;) {
    clock_.Sleep(absl::Milliseconds(50));
    verdict = courier_->Admit(record).status();
  }
  return verdict;
}

absl::Status Resender::Send(const std::string& id, const Output& records) {
  if (records.ok() && records->empty()) return absl::OkStatus();
  RETURN_IF_ERROR(Pace());
  absl::Status fault = records.status();
  for (size_t i = 0; fault.ok() && i < records->size(); ++i) {
    EncodedRecord record = (*records)[i];
    if (!options_.topic.empty()) {
      record.topic = options_.topic;
      record.partition.reset();
    }
    if (!options_.replay_mark.empty()) {
      headers_.assign(record.headers.begin(), record.headers.end());
      headers_.push_back({kReplayHeader, options_.replay_mark});
      record.headers = headers_;
    }
    fault = Admit(record);
    if (Classify(fault) == Fault::kEvent) break;
    RETURN_IF_ERROR(fault);
    RETURN_IF_ERROR(courier_->Send(record, {RecordTag::Kind::kJournal}));
  }
  ++done_;
  if (fault.ok()) {
    ++sent_;
  } else if (done_ - sent_ <= kMostLoggedEvents) {
    LogError("cannot send event ", id, ": ", fault.message());
  }
  if (options_.progress) options_.progress(done_, std::max(done_, total_));
  return absl::OkStatus();
}

absl::Status Resender::SendRows(Outbox& outbox, SpillSorter<RowRef>& rows) {
  // A fetch holds a snapshot while it lasts, so it takes no more than a second's worth.
  const int64_t batch_rows =
      options_.rate == 0 ? kMostFetchedRows : std::min(options_.rate, kMostFetchedRows);
  const auto send = [&](const OutboxTable& table, const RowRef& row, const Change& change) {
    return Send(table.plan->EventId(change),
                table.plan->Process(change, ProvenanceOf(row, clock_.WallTimeUs())));
  };
  return outbox.InBatches(rows, batch_rows,
                          [&](const OutboxTable& table, std::span<const RowRef> batch) {
                            return outbox.Fetch(table, batch, send);
                          });
}

absl::StatusOr<int64_t> Resender::Finish() {
  RETURN_IF_ERROR(courier_->Drain());
  return sent_;
}

}  // namespace walpost
