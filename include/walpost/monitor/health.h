// What a connector's state is called, whether it is ready, and what to do if not. No I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "walpost/engine/connector_status.h"
#include "walpost/model/connector_state.h"
#include "walpost/monitor/slot_outlook.h"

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
  absl::Time now;                   // By the steady clock.
  std::optional<SlotOutlook> slot;  // Nothing if it uses none, or none has been asked for yet.
};

struct Health {
  ConnectorState state = ConnectorState::kStarting;
  bool ready = false;
  bool needs_restart = false;
  std::string problem;  // Empty if all is well.
  std::string cure;
  bool slot_lost = false;     // Whatever its state, it cannot go on without a gap.
  bool slot_at_risk = false;  // The first of the warnings says how.
  // What needs a person's eye beside `problem`. These leave a connector ready.
  std::vector<Warning> warnings;
};

Health Diagnose(const HealthFacts& facts);

// Why a relay or a command has ended, as the log and the health report put it.
std::string DescribeFailure(const absl::Status& failure);

}  // namespace walpost
