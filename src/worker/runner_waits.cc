// What a runner's thread does while its relay has failed or is paused.
#include "absl/algorithm/container.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/worker/runner.h"
#include "walpost/worker/stored_pause.h"

namespace walpost {
namespace {

constexpr absl::Duration kGapLookInterval = absl::Seconds(3);
constexpr absl::Duration kPauseLookInterval = absl::Seconds(1);

bool IsSlotInUse(const LagMonitor& lag) {
  const std::optional<absl::StatusOr<ServerSlots>> server = lag.ReadSlot();
  return server && server->ok() && absl::c_any_of((*server)->slots, [](const SlotFigures& slot) {
           return slot.holder_pid != 0;
         });
}

}  // namespace

void Runner::AwaitRetry(const absl::Status& failure) {
  if (clock_.WaitForStop(retry_pauses_.Next())) return;
  if (Classify(failure) == Fault::kGap) {
    while (GapRemains()) {
      if (clock_.WaitForStop(kGapLookInterval)) return;
    }
  }
  const std::lock_guard lock(mutex_);
  if (clock_.stop_requested()) return;
  due_ = true;
  outcome_.reset();
}

// It only reads. Running the relay would take the slot, which `walpost recover` needs to be free.
bool Runner::GapRemains() {
  if (Renew(clock_).value_or(false)) {
    connector_.reset();
    return false;
  }
  if (connector_ == nullptr && !Prepare().ok()) return true;
  if (!connector_->uses_slot() || config_.summary()->snapshot_only) return false;
  const absl::Status connected = connector_->source->Connect();
  const absl::StatusOr<StartupState> state = connected.ok() ? connector_->ReadState() : connected;
  connector_->source->Disconnect();
  // The relay meets a fatal error too, and then shows it.
  if (!state.ok()) return Classify(state.status()) != Fault::kFatal;
  // Whoever has run `walpost drop` does not want a new slot.
  const std::optional<Position>& stored = state->journal.position;
  return OpenGap(*state) || (stored && stored->retired && !stored->polled);
}

void Runner::AwaitResume(TargetState target) {
  do {
    if (!StoreOrder().ok()) continue;
    const absl::StatusOr<TargetState> stored = FollowTarget(*connector_, target);
    if (!stored.ok()) continue;
    if (*stored != target) {
      const std::lock_guard lock(mutex_);
      if (due_) return;
      target_ = *stored;
      Interrupt(/*for_good=*/false);
      return;
    }
    // This was a standby. The call is repeated until the other relay has paused.
    if (IsSlotInUse(lag_)) CallActiveRelay(*connector_).IgnoreError();
  } while (!clock_.WaitForStop(kPauseLookInterval));
}

absl::Status Runner::StoreOrder() {
  std::unique_lock lock(mutex_);
  if (!target_unstored_) return absl::OkStatus();
  const TargetState target = target_;
  lock.unlock();
  RETURN_IF_ERROR(StoreTarget(*connector_, target));
  lock.lock();
  target_unstored_ = target_ != target;
  return absl::OkStatus();
}

// A relay that started first would meet the old pause, and take it up again.
absl::Status Runner::StoreResume() {
  while (true) {
    absl::Status stored = StoreOrder();
    if (Classify(stored) != Fault::kNoAnswer && Classify(stored) != Fault::kOutage) return stored;
    status_->Reconnect(std::string(stored.message()));
    if (!SleepUnlessStopped(kPauseLookInterval, clock_)) return StopRequested();
  }
}

}  // namespace walpost
