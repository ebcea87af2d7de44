// What a connector's state is called, whether it is ready, and what to do if not. No I/O.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "walpost/engine/connector_status.h"

namespace walpost {

// What the operator wants of a connector.
enum class Target { kRunning, kPaused, kStopped };

// Kafka Connect's word for it, and back.
const char* NameOf(Target target);
std::optional<Target> ParseTarget(absl::string_view name);

enum class State {
  kStarting,
  kStandby,
  kSnapshot,
  kStreaming,
  kPolling,
  kReconnecting,
  kStalled,
  kHeld,
  kPaused,
  kStopped,
  kFailed,
  kStuck,
};
inline constexpr int kStates = static_cast<int>(State::kStuck) + 1;

const char* NameOf(State state);

struct Symptoms {
  Target target = Target::kRunning;
  bool restarting = false;
  std::optional<absl::Status> outcome;  // Set once the relay has ended.
  int silent_seconds = 0;               // Since its thread last showed a sign of life.
  ConnectorStatus::View connector_status;
  EventMetrics::Pending pending;
  int64_t now_us = 0;
  std::string command_line;  // What names this connector to another walpost command.
};

struct Health {
  State state = State::kStarting;
  bool ready = false;
  bool needs_restart = false;
  std::string problem;  // Empty if all is well.
  std::string cure;
};

Health Diagnose(const Symptoms& symptoms);

}  // namespace walpost
