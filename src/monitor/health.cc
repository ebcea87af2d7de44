#include "walpost/monitor/health.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

// Each wait of a sound relay looks for a stop request at least every few seconds.
constexpr int kSilentUntilStuckSeconds = 25;
constexpr int kSilentUntilRestartSeconds = 60;
// Catches one partition that confirms nothing while the others do, and sessions that keep failing.
constexpr int64_t kLongestWaitSeconds = 20;

Health OfEnded(const HealthFacts& facts, const absl::Status& outcome) {
  if (facts.target != TargetState::kRunning) {
    return {.state = facts.target == TargetState::kPaused ? ConnectorState::kPaused
                                                          : ConnectorState::kStopped,
            .ready = true,
            .problem = "nothing is relayed, and the database keeps every event until it is",
            .cure = "Resume it with PUT /connectors/NAME/resume."};
  }
  if (outcome.ok()) return {.state = ConnectorState::kStopped, .ready = true};
  const char* then =
      facts.retries ? ". It then goes on by itself." : ", then POST /connectors/NAME/restart.";
  if (Classify(outcome) != Fault::kGap) {
    return {.state = ConnectorState::kFailed,
            .problem = std::string(outcome.message()),
            .cure = absl::StrCat("Fix the cause", then)};
  }
  return {.state = ConnectorState::kFailed,
          .problem = DescribeFailure(outcome),
          .cure = absl::StrCat("Run `walpost recover ", facts.command_line, "` to see the choices",
                               facts.retries ? ", and take one" : "", then)};
}

Health OfProblem(const HealthFacts& facts, const Problem& problem) {
  const auto unready = [&](ConnectorState state, std::string cure) {
    return Health{.state = state, .problem = problem.message, .cure = std::move(cure)};
  };
  switch (problem.cause) {
    case Cause::kBadEvent:
      if (problem.needs_answer)
        return unready(ConnectorState::kHeld,
                       "Change the config, or answer with `walpost decide`.");
      return unready(ConnectorState::kHeld,
                     absl::StrCat("Fix the cause, or pass this one event as a dead letter with "
                                  "`walpost skip ",
                                  facts.command_line, " --id ", ShellWord(problem.event_id), "`."));
    case Cause::kTopic:
      return unready(ConnectorState::kHeld,
                     "Create the topic, or let walpost write to it. It then goes on by itself.");
    case Cause::kKafkaStall:
      return unready(ConnectorState::kStalled,
                     "Check the brokers, their in-sync replicas and the network. Nothing is lost, "
                     "and it goes on by itself.");
    case Cause::kConnection:
      break;
  }
  return unready(ConnectorState::kReconnecting,
                 "Check that server and the network. Nothing is lost, and it goes on by itself.");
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
  const ConnectorStatus::View& connector_status = facts.connector_status;
  if (facts.outcome) return OfEnded(facts, *facts.outcome);
  if (facts.silent_seconds >= kSilentUntilStuckSeconds) {
    return {.state = ConnectorState::kStuck,
            .needs_restart = facts.silent_seconds >= kSilentUntilRestartSeconds,
            .problem = absl::StrCat("its thread has not moved for ", facts.silent_seconds, "s"),
            .cure = "Restart the process. Nothing is lost."};
  }
  if (facts.restarting) return {.problem = "it is starting again"};
  // A broker's refusal ends the session. The hold is then the cause, and reconnecting its effect.
  const bool stalled =
      connector_status.trouble && connector_status.trouble->cause == Cause::kKafkaStall;
  if (connector_status.held && !stalled) return OfProblem(facts, *connector_status.held);
  if (connector_status.trouble) return OfProblem(facts, *connector_status.trouble);
  if (const int64_t since_us = facts.pending.waiting_since_us; since_us != 0) {
    const int64_t seconds = (facts.now_us - since_us) / 1'000'000;
    if (seconds >= kLongestWaitSeconds) {
      return OfProblem(facts,
                       {Cause::kKafkaStall,
                        absl::StrCat("Kafka has not confirmed an event for ", seconds, "s")});
    }
  }
  const ConnectorState state = connector_status.state;
  if (state != ConnectorState::kStarting && state != ConnectorState::kReconnecting)
    return {.state = state, .ready = true};
  return {.problem = "it is connecting, and finding where to start",
          .cure = "If this lasts, the log says what it waits for."};
}

}  // namespace walpost
