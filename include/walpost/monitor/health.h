// What a connector's state is called, whether it is ready, and what to do if not. No I/O.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "walpost/engine/connector_status.h"
#include "walpost/model/connector_state.h"

namespace walpost {

// What the operator wants of a connector.
enum class TargetState { kRunning, kPaused, kStopped };

// Kafka Connect's word for it, and back.
const char* NameOf(TargetState target);
std::optional<TargetState> ParseTargetState(absl::string_view name);

struct HealthFacts {
  TargetState target = TargetState::kRunning;
  bool restarting = false;
  std::optional<absl::Status> outcome;  // Set once the relay has ended.
  bool retries = false;                 // A failure is tried again.
  int silent_seconds = 0;               // Since its thread last showed a sign of life.
  ConnectorStatus::View connector_status;
  EventMetrics::Pending pending;
  int64_t now_us = 0;
  std::string command_line;  // What names this connector to another walpost command.
};

struct Health {
  ConnectorState state = ConnectorState::kStarting;
  bool ready = false;
  bool needs_restart = false;
  std::string problem;  // Empty if all is well.
  std::string cure;
};

Health Diagnose(const HealthFacts& facts);

// Why a relay or a command has ended, as the log and the health report put it.
std::string DescribeFailure(const absl::Status& failure);

}  // namespace walpost
