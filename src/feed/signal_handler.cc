#include "walpost/feed/signal_handler.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/feed/signal_effects.h"

namespace walpost {
namespace {

using Received = SignalHandler::Received;

std::string CaptionOfSignal(const Received& received) {
  const std::string& id = received.signal.id;
  return absl::StrCat("the signal ", id.empty() ? "" : absl::StrCat("\"", id, "\" "), "from ",
                      received.place);
}

bool IsAccepted(const Received& received, const absl::Status& status) {
  if (!status.ok()) LogWarning("ignored ", CaptionOfSignal(received), ": ", status.message());
  return status.ok();
}

// It may name a table that was created a moment ago.
bool NeedsFreshTables(const Received& received) {
  return received.signal.action == Signal::Action::kExecute;
}

}  // namespace

SignalHandler::SignalHandler(const SnapshotContext& context, SnapshotQueue& queue,
                             Notifier& notifier, std::span<SignalChannel* const> channels)
    : context_(context), queue_(queue), notifier_(notifier), channels_(channels) {
  for (SignalChannel* channel : channels_) channel->Open(queue.state().signal_offset);
}

SignalHandler::~SignalHandler() {
  for (SignalChannel* channel : channels_) channel->Close();
}

absl::StatusOr<std::optional<Received>> SignalHandler::ReadRow(const Table& table,
                                                               std::span<const Cell> row) {
  Received received = {.place = "the table " + table.QualifiedName()};
  if (!IsAccepted(received, ParseSignalRow(table, row, received.signal))) return std::nullopt;
  if (NeedsFreshTables(received)) RETURN_IF_ERROR(context_.keeper.Look());
  return received;
}

absl::Status SignalHandler::ActOnRow(const Received& received) {
  Act(received);
  return notifier_.Send();
}

absl::Status SignalHandler::Poll(StreamPlace& stream) {
  for (SignalChannel* channel : channels_) {
    const SignalChannel::Batch batch = channel->Take();
    std::vector<Received> accepted;
    for (const SignalChannel::Message& message : batch.messages) {
      Received received = {.place = message.place};
      if (IsAccepted(received, ParseSignalMessage(message.text, received.signal)))
        accepted.push_back(std::move(received));
    }
    if (absl::c_any_of(accepted, NeedsFreshTables)) RETURN_IF_ERROR(context_.keeper.Look());
    for (const Received& received : accepted) Act(received);
    if (const int64_t offset = batch.next_offset.value_or(-1); offset >= 0)
      queue_.Edit([offset](Snapshots& snapshots) { snapshots.signal_offset = offset; });
    if (batch.messages.empty()) continue;
    const absl::Status sent = notifier_.Send();
    RETURN_IF_ERROR(stream.Checkpoint());
    channel->Release();
    RETURN_IF_ERROR(sent);
  }
  if (!queue_.has_jobs()) {
    jobs_began_.reset();
  } else if (!jobs_began_ && context_.settings.signals.from_table) {
    ASSIGN_OR_RETURN(jobs_began_, context_.database.snapshots().Now());
  }
  return absl::OkStatus();
}

bool SignalHandler::IsSignalWaiting() {
  return absl::c_any_of(channels_, [](SignalChannel* channel) { return channel->HasMessage(); }) ||
         HasNewSignalRow();
}

// A chunk is sent only once the stream has passed its moment, so older signals have been acted on.
bool SignalHandler::HasNewSignalRow() {
  const absl::Time now = context_.clock.Now();
  if (!jobs_began_ || now < next_table_look_) return false;
  next_table_look_ = now + absl::Seconds(1);
  const Inventory& inventory = context_.keeper.inventory();
  const ScanRequest newer = {.part = ScanRequest::Part::kNotSeenByBoundary,
                             .boundary = *jobs_began_};
  return absl::c_any_of(inventory.captured(), [&](const Inventory::Captured& captured) {
    return context_.settings.capture.IsSignalTable(captured.reported.schema,
                                                   captured.reported.name) &&
           context_.database.snapshots().HasRows(inventory, captured, newer).value_or(false);
  });
}

void SignalHandler::Act(const Received& received) {
  constexpr size_t kLongestMessageBytes = 1000;
  const Signal& signal = received.signal;
  switch (signal.action) {
    case Signal::Action::kWatermark:
      return;
    case Signal::Action::kLog:
      return LogInfo(CaptionOfSignal(received),
                     " says: ", signal.message.substr(0, kLongestMessageBytes));
    case Signal::Action::kExecute:
      return Execute(received);
    case Signal::Action::kStop:
    case Signal::Action::kPause:
    case Signal::Action::kResume:
      break;
  }
  queue_.Edit([&](Snapshots& snapshots) {
    const Snapshots before = snapshots;
    for (const JobChange& change : ControlJobs(signal, context_.keeper.inventory(), snapshots))
      notifier_.NoteChange(signal.action, change);
    LogInfo(CaptionOfSignal(received),
            snapshots == before ? " applies to no incremental snapshot" : " is applied");
  });
}

void SignalHandler::Execute(const Received& received) {
  absl::StatusOr<SignalledJob> planned = PlanSignalledJob(
      received.signal, context_.settings, context_.keeper.inventory(), queue_.state());
  if (!IsAccepted(received, planned.status())) return;
  for (const std::string& name : planned->unknown)
    LogWarning(CaptionOfSignal(received), " names ", name, ", which matches no captured table");
  if (!received.signal.blocking) notifier_.NoteQueued(*planned);
  if (planned->job.tables.empty() && !received.signal.blocking) return;
  LogInfo(CaptionOfSignal(received), " has queued a snapshot",
          planned->job.paused ? ", which waits for resume-snapshot" : "");
  queue_.Add(std::move(planned->job));
}

}  // namespace walpost
