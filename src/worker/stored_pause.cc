#include "walpost/worker/stored_pause.h"

#include "walpost/base/status.h"
#include "walpost/engine/journal_reader.h"

namespace walpost {

absl::Status StoreTarget(Connector& connector, TargetState target) {
  RETURN_IF_ERROR(connector.sink->Ensure(OwnTopic::kPosition).status());
  return connector.sink->Write(PauseEntry(
      {.paused = target != TargetState::kRunning, .stopped = target == TargetState::kStopped}));
}

absl::StatusOr<TargetState> FollowTarget(Connector& connector, TargetState own) {
  Journal journal;
  int readings = 0;
  RETURN_IF_ERROR(ReadPositionTopic(
      connector.settings, *connector.sink,
      [&] {
        journal = {};
        ++readings;
      },
      [&](absl::string_view key, NullableBytes value) {
        return value ? journal.Add(key, *value) : absl::OkStatus();
      },
      [&] { return journal.pause.has_value(); }));
  // `stopped` alone is what `walpost drop` leaves, and is no resume.
  if (journal.pause && !journal.pause->paused)
    return journal.pause->stopped ? own : TargetState::kRunning;
  if (journal.pause) own = journal.pause->stopped ? TargetState::kStopped : TargetState::kPaused;
  if (!journal.pause || readings > 1) RETURN_IF_ERROR(StoreTarget(connector, own));
  return own;
}

absl::Status CallActiveRelay(Connector& connector) {
  absl::Status status = connector.source->primary().Connect();
  if (status.ok()) status = connector.source->snapshots().CallRelay();
  connector.source->Disconnect();
  return status;
}

}  // namespace walpost
