#pragma once

namespace walpost {

// What a connector is doing. Kafka Connect's words for it are made from these.
enum class ConnectorState {
  // The relay reports these itself.
  kStarting,
  kStandby,  // Another relay has the slot.
  kSnapshot,
  kStreaming,
  kPolling,
  kReconnecting,
  // Its process concludes these.
  kStalled,  // Kafka confirms nothing.
  kHeld,     // At one event.
  kPaused,
  kStopped,
  kFailed,
  kStuck,  // Its thread shows no sign of life.
  // Only `walpost status`, which asks the servers and no process, finds these.
  kNew,
  kForeign,  // The slot exists, but walpost has not taken it over.
  kDropped,
  kFinished,  // The one snapshot of snapshot.mode=initial_only is taken.
  kGap,
  kUnknown,
};

// How many of the states, from the first, a process can be in.
inline constexpr int kProcessStates = static_cast<int>(ConnectorState::kStuck) + 1;

inline const char* NameOf(ConnectorState state) {
  constexpr const char* kNames[] = {"starting",     "standby", "snapshot", "streaming", "polling",
                                    "reconnecting", "stalled", "held",     "paused",    "stopped",
                                    "failed",       "stuck",   "new",      "foreign",   "dropped",
                                    "finished",     "gap",     "unknown"};
  return kNames[static_cast<int>(state)];
}

}  // namespace walpost
