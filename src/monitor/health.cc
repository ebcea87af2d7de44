#include "walpost/monitor/health.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/units.h"
#include "walpost/config/text_file.h"
#include "walpost/engine/stall_monitor.h"

namespace walpost {
namespace {

// Each wait of a sound relay looks for a stop request at least every few seconds.
constexpr int kSilentUntilStuckSeconds = 25;
constexpr int kSilentUntilRestartSeconds = 60;
// Catches one partition that confirms nothing while the others do, and sessions that keep failing.
constexpr int64_t kLongestWaitSeconds = 20;

// What follows a person's cure.
const char* WayOn(const HealthFacts& facts) {
  if (facts.target != TargetState::kRunning) return ", then PUT /connectors/NAME/resume.";
  return facts.retries ? ". It then goes on by itself." : ", then POST /connectors/NAME/restart.";
}

std::string GapCure(const HealthFacts& facts) {
  return absl::StrCat("Run `walpost recover CONNECTOR` to see the choices",
                      facts.retries ? ", and take one" : "", WayOn(facts));
}

Health OfEnded(const HealthFacts& facts, const absl::Status& outcome) {
  if (facts.target != TargetState::kRunning) {
    return {.state = facts.target == TargetState::kPaused ? ConnectorState::kPaused
                                                          : ConnectorState::kStopped,
            .ready = true,
            .problem = "nothing is relayed",
            .cure = "Resume it with PUT /connectors/NAME/resume."};
  }
  if (outcome.ok()) return {.state = ConnectorState::kStopped, .ready = true};
  if (Classify(outcome) != Fault::kGap) {
    return {.state = ConnectorState::kFailed,
            .problem = std::string(outcome.message()),
            .cure = absl::StrCat("Fix the cause", WayOn(facts))};
  }
  return {.state = ConnectorState::kFailed,
          .problem = DescribeFailure(outcome),
          .cure = GapCure(facts)};
}

Health OfProblem(const Problem& problem) {
  const auto unready = [&](ConnectorState state, std::string cure) {
    return Health{.state = state, .problem = problem.message, .cure = std::move(cure)};
  };
  switch (problem.cause) {
    case Cause::kBadEvent:
      if (problem.needs_answer)
        return unready(ConnectorState::kHeld,
                       "Change the config, or answer with one of those two commands.");
      return unready(ConnectorState::kHeld,
                     absl::StrCat("Fix the cause, or pass this one event as a dead letter with "
                                  "`walpost skip --id ",
                                  ShellWord(problem.event_id), "`."));
    case Cause::kTopic:
      return unready(ConnectorState::kHeld,
                     "Create the topic, or let walpost write to it. It then goes on by itself.");
    case Cause::kKafkaStall:
      return unready(
          ConnectorState::kStalled,
          "Check the brokers, their in-sync replicas and the network. It then goes on by itself.");
    case Cause::kConnection:
      break;
  }
  return unready(ConnectorState::kReconnecting,
                 "Check that server and the network. It then goes on by itself.");
}

Health OfRelay(const HealthFacts& facts) {
  const ConnectorStatus::View& connector_status = facts.connector_status;
  if (facts.outcome) return OfEnded(facts, *facts.outcome);
  if (facts.silent_seconds >= kSilentUntilStuckSeconds) {
    return {.state = ConnectorState::kStuck,
            .needs_restart = facts.silent_seconds >= kSilentUntilRestartSeconds,
            .problem = absl::StrCat("its thread has not moved for ", facts.silent_seconds, "s"),
            .cure = "Restart the process."};
  }
  if (facts.restarting) return {.problem = "it is starting again"};
  // A broker's refusal ends the session. The hold is then the cause, and reconnecting its effect.
  const bool stalled =
      connector_status.trouble && connector_status.trouble->cause == Cause::kKafkaStall;
  if (connector_status.held && !stalled) return OfProblem(*connector_status.held);
  if (stalled) {
    const Problem& stall = *connector_status.trouble;
    return OfProblem({stall.cause, DescribeStall(facts.now - stall.since, stall.message)});
  }
  if (connector_status.trouble) return OfProblem(*connector_status.trouble);
  if (const int64_t since_us = facts.pending.waiting_since_us; since_us != 0) {
    const int64_t seconds = (facts.now_us - since_us) / 1'000'000;
    if (seconds >= kLongestWaitSeconds) {
      return OfProblem({Cause::kKafkaStall, "Kafka has not confirmed an event for " +
                                                FormatTimeSpan(absl::Seconds(seconds))});
    }
  }
  const ConnectorState state = connector_status.state;
  if (state != ConnectorState::kStarting && state != ConnectorState::kReconnecting)
    return {.state = state, .ready = true};
  return {.problem = "it is connecting, and finding where to start",
          .cure = "If this lasts, the log says what it waits for."};
}

void AddLoss(const HealthFacts& facts, const SlotFigures& slot, Health& health) {
  health.ready = false;
  health.slot_lost = true;
  if (health.state == ConnectorState::kFailed && Classify(*facts.outcome) == Fault::kGap) return;
  // That one's cure would promise that it goes on.
  if (facts.target == TargetState::kRunning && !health.problem.empty())
    health.warnings.push_back({std::move(health.problem)});
  health.problem =
      absl::StrCat("the server has invalidated the slot ", slot.name, " (", slot.invalidation,
                   "), so the events that were not yet delivered are lost to the stream");
  health.cure = GapCure(facts);
}

// A connector that waits is told that its events are kept only if its slot is seen to keep them.
void AddSlot(const HealthFacts& facts, const SlotOutlook& outlook, Health& health) {
  using enum ConnectorState;
  const ConnectorState state = health.state;
  const bool waits = !health.cure.empty() && state != kStarting && state != kFailed;
  if (!outlook.ok()) {
    // In these states the problem says the same, or soon will.
    if (state == kStarting || state == kReconnecting || state == kFailed) return;
    health.warnings.push_back(
        {absl::StrCat("the slot cannot be read, so its lag and headroom are unknown: ",
                      outlook.status().message()),
         "Check PostgreSQL, the network, and the role's limit on connections."});
    return;
  }
  const std::optional<SlotForecast>& forecast = *outlook;
  if (!forecast) {
    if (!waits) return;
    health.warnings.push_back(
        {"the slot does not exist, so the database keeps no changes for this connector",
         "A first start creates it. If it was dropped, the connector will stop at that gap."});
    return;
  }
  const SlotFigures& slot = forecast->slot;
  if (slot.state == SlotState::kInvalid) return AddLoss(facts, slot, health);
  if (std::optional<Warning> warning = WarnOfInvalidation(*forecast, waits || state == kFailed)) {
    health.slot_at_risk = true;
    health.warnings.push_back(*std::move(warning));
  } else if (waits) {
    absl::StrAppend(&health.cure, " The slot keeps the events ",
                    slot.headroom_bytes
                        ? absl::StrCat("for another ", FormatSize(*slot.headroom_bytes), " of WAL.")
                        : "meanwhile.");
  }
}

}  // namespace

const char* NameOf(TargetState target) {
  constexpr const char* kNames[] = {"RUNNING", "PAUSED", "STOPPED"};
  return kNames[static_cast<int>(target)];
}

std::optional<TargetState> ParseTargetState(absl::string_view name) {
  for (const TargetState target :
       {TargetState::kRunning, TargetState::kPaused, TargetState::kStopped}) {
    if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(name), NameOf(target))) return target;
  }
  return std::nullopt;
}

std::string DescribeFailure(const absl::Status& failure) {
  return absl::StrCat(Classify(failure) == Fault::kGap ? "stopped to protect data: " : "",
                      failure.message());
}

Health Diagnose(const HealthFacts& facts) {
  Health health = OfRelay(facts);
  if (facts.slot) AddSlot(facts, *facts.slot, health);
  return health;
}

}  // namespace walpost
