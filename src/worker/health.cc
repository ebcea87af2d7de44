#include "walpost/worker/health.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

// Each wait of a sound relay looks for a stop request at least every few seconds.
constexpr int kSilentUntilStuckSeconds = 25;
constexpr int kSilentUntilRestartSeconds = 60;
// Catches one partition that confirms nothing while the others do, and sessions that keep failing.
constexpr int64_t kLongestWaitSeconds = 20;

Health OfEnded(const Symptoms& symptoms, const absl::Status& outcome) {
  if (symptoms.target != Target::kRunning) {
    return {.state = symptoms.target == Target::kPaused ? State::kPaused : State::kStopped,
            .ready = true,
            .problem = "nothing is relayed, and the database keeps every event until it is",
            .cure = "Resume it with PUT /connectors/NAME/resume."};
  }
  if (outcome.ok()) return {.state = State::kStopped, .ready = true};
  if (!absl::IsDataLoss(outcome)) {
    return {.state = State::kFailed,
            .problem = std::string(outcome.message()),
            .cure = "Mend the cause, then POST /connectors/NAME/restart."};
  }
  return {.state = State::kFailed,
          .problem = absl::StrCat("stopped to protect data: ", outcome.message()),
          .cure = absl::StrCat("Run `walpost recover ", symptoms.command_line,
                               "` to see the choices, then POST /connectors/NAME/restart.")};
}

Health OfProblem(const Symptoms& symptoms, const Problem& problem) {
  const auto unready = [&](State state, std::string cure) {
    return Health{.state = state, .problem = problem.message, .cure = std::move(cure)};
  };
  switch (problem.cause) {
    case Cause::kBadEvent:
      return unready(
          State::kHeld,
          absl::StrCat("Mend the cause, or pass this one event as a dead letter with "
                       "`walpost skip ",
                       symptoms.command_line, " --id ", ShellWord(problem.event_id), "`."));
    case Cause::kTopic:
      return unready(State::kHeld,
                     "Create the topic, or let walpost write to it. It then goes on by itself.");
    case Cause::kKafkaStall:
      return unready(State::kStalled,
                     "Check the brokers, their in-sync replicas and the network. Nothing is lost, "
                     "and it goes on by itself.");
    case Cause::kConnection:
      break;
  }
  return unready(State::kReconnecting,
                 "Check that server and the network. Nothing is lost, and it goes on by itself.");
}

}  // namespace

const char* NameOf(Target target) {
  constexpr const char* kNames[] = {"RUNNING", "PAUSED", "STOPPED"};
  return kNames[static_cast<int>(target)];
}

std::optional<Target> ParseTarget(absl::string_view name) {
  for (const Target target : {Target::kRunning, Target::kPaused, Target::kStopped}) {
    if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(name), NameOf(target))) return target;
  }
  return std::nullopt;
}

const char* NameOf(State state) {
  constexpr const char* kNames[kStates] = {"starting", "standby",      "snapshot", "streaming",
                                           "polling",  "reconnecting", "stalled",  "held",
                                           "paused",   "stopped",      "failed",   "stuck"};
  return kNames[static_cast<int>(state)];
}

Health Diagnose(const Symptoms& symptoms) {
  const ConnectorStatus::View& connector_status = symptoms.connector_status;
  if (symptoms.outcome) return OfEnded(symptoms, *symptoms.outcome);
  if (symptoms.silent_seconds >= kSilentUntilStuckSeconds) {
    return {.state = State::kStuck,
            .needs_restart = symptoms.silent_seconds >= kSilentUntilRestartSeconds,
            .problem = absl::StrCat("its thread has not moved for ", symptoms.silent_seconds, "s"),
            .cure = "Restart the process. Nothing is lost."};
  }
  if (symptoms.restarting) return {.problem = "it is starting again"};
  // A broker's refusal ends the session. The hold is then the cause, and reconnecting its effect.
  const bool stalled =
      connector_status.trouble && connector_status.trouble->cause == Cause::kKafkaStall;
  if (connector_status.held && !stalled) return OfProblem(symptoms, *connector_status.held);
  if (connector_status.trouble) return OfProblem(symptoms, *connector_status.trouble);
  if (const int64_t since_us = symptoms.pending.waiting_since_us; since_us != 0) {
    const int64_t seconds = (symptoms.now_us - since_us) / 1'000'000;
    if (seconds >= kLongestWaitSeconds) {
      return OfProblem(symptoms,
                       {Cause::kKafkaStall,
                        absl::StrCat("Kafka has not confirmed an event for ", seconds, "s")});
    }
  }
  switch (connector_status.phase) {
    case Phase::kStandby:
      return {.state = State::kStandby, .ready = true};
    case Phase::kSnapshot:
      return {.state = State::kSnapshot, .ready = true};
    case Phase::kStreaming:
      return {.state = State::kStreaming, .ready = true};
    case Phase::kPolling:
      return {.state = State::kPolling, .ready = true};
    case Phase::kStarting:
    case Phase::kReconnecting:
      break;
  }
  return {.problem = "it is connecting, and finding where to start",
          .cure = "If this lasts, the log says what it waits for."};
}

}  // namespace walpost
