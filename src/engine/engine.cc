#include "walpost/engine/engine.h"

#include <algorithm>

#include "walpost/base/backoff.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/engine/kafka_watch.h"
#include "walpost/engine/session.h"

namespace walpost {
namespace {

// Short, because one attempt costs a server little and each pause delays every event.
constexpr absl::Duration kFirstPause = absl::Milliseconds(25);
constexpr absl::Duration kLongestPause = absl::Milliseconds(250);
// After this long, an outage is no restart or failover, and there is less hurry.
constexpr absl::Duration kLongOutage = absl::Minutes(1);
constexpr absl::Duration kLongOutagePause = absl::Seconds(2);
constexpr absl::Duration kHealthySession = absl::Seconds(30);
constexpr absl::Duration kRepeatWarningAfter = absl::Seconds(30);

constexpr absl::Duration kStandbyPause = absl::Milliseconds(200);
// Our own last session may hold the lock for a moment; that is not worth a line in the log.
constexpr absl::Duration kStandbyAfter = absl::Milliseconds(500);

// More huge rows may follow one, and each new session has the server decode some WAL again.
constexpr absl::Duration kQuietAfterHugeEvent = absl::Seconds(3);
constexpr absl::Duration kShortestRenewalInterval = absl::Minutes(1);

}  // namespace

absl::Status Engine::PumpToEnd(Feed& feed, Session& session) {
  RETURN_IF_ERROR(feed.Start(session));
  session.window.Maintain(&feed);
  for (Feed::Pumped pumped = Feed::Pumped::kMore; pumped == Feed::Pumped::kMore;) {
    RETURN_IF_ERROR(session.window.Interruption());
    RETURN_IF_ERROR(RenewAfterHugeEvent(feed, session));
    ASSIGN_OR_RETURN(pumped, feed.Pump());
  }
  return absl::OkStatus();
}

// A connection to the database keeps a buffer as large as its largest row until it is closed.
absl::Status Engine::RenewAfterHugeEvent(const Feed& feed, const Session& session) {
  const std::optional<absl::Time> at = session.dispatcher.huge_event_at();
  if (!at || !session.window.idle() || !feed.IsCheapToRestart() ||
      clock_.Now() < std::max(*at + kQuietAfterHugeEvent, next_renewal_))
    return absl::OkStatus();
  next_renewal_ = clock_.Now() + kShortestRenewalInterval;
  return RestartSession("giving back the memory that a large row took");
}

absl::Status Engine::RunSession(Feed& feed) {
  std::optional<Tracer> tracer;
  if (spans_ != nullptr) tracer.emplace(settings_, pipeline_.tracing(), clock_, *spans_);
  SendWindow window(clock_, sink_, status_, budget_, tracer ? &*tracer : nullptr);
  Checkpointer checkpointer(clock_, window, feed, settings_.kafka.position_topic);
  Dispatcher dispatcher(settings_, clock_, pipeline_, window, checkpointer, journal_, status_, feed,
                        refusals_);
  Session session = {window, checkpointer, dispatcher};
  const absl::Status outcome = feed.Finish(PumpToEnd(feed, session));
  refusals_.Suspect(window.refusals());
  made_progress_ = !window.failed() && window.records_sent() > 0;
  made_progress_ |= checkpointer.advanced();
  return outcome;
}

absl::Status Engine::Run(Feed& feed) {
  Backoff backoff(clock_, kFirstPause, kLongestPause);
  absl::Time outage_start = clock_.Now();
  absl::Time warned_at = absl::InfinitePast();
  absl::Status warned;
  while (!clock_.stop_requested()) {
    const absl::Time start = clock_.Now();
    const absl::Status outcome = RunSession(feed);
    if (made_progress_ || clock_.Now() - start > kHealthySession) {
      backoff.Reset();
      outage_start = clock_.Now();
      warned = absl::OkStatus();
    }
    switch (Classify(outcome)) {
      case Fault::kNone:
      case Fault::kStop:
        return absl::OkStatus();
      case Fault::kRestart:
        if (!outcome.message().empty()) LogInfo(outcome.message(), "; starting the stream again");
        continue;
      case Fault::kNoAnswer:
      case Fault::kOutage:
        break;
      default:
        return outcome;
    }
    status_.Reconnect(std::string(outcome.message()));
    if (outcome != warned || clock_.Now() - warned_at > kRepeatWarningAfter) {
      LogWarning(outcome.message(), clock_.stop_requested() ? "" : "; reconnecting");
      warned = outcome;
      warned_at = clock_.Now();
    }
    clock_.Sleep(clock_.Now() - outage_start > kLongOutage ? kLongOutagePause : backoff.Next());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> AwaitTurn(
    const Clock& clock, ConnectorStatus& status, JournalStore& journal,
    absl::FunctionRef<absl::StatusOr<std::optional<std::string>>()> try_to_lead) {
  const absl::Time announce_at = clock.Now() + kStandbyAfter;
  Backoff backoff(clock, kStandbyPause / 16, kStandbyPause);
  KafkaWatch kafka(clock, status);
  bool standby = false;
  while (!clock.stop_requested()) {
    ASSIGN_OR_RETURN(const std::optional<std::string> leader, try_to_lead());
    if (!leader) {
      if (standby) status.Enter(ConnectorState::kStarting);
      return standby;
    }
    if (clock.Now() >= announce_at) {
      kafka.Look([&] { return journal.Ensure(OwnTopic::kPosition).status(); });
      if (!std::exchange(standby, true)) {
        LogInfo("waiting as a standby: ", *leader);
        status.Enter(ConnectorState::kStandby);
        kafka.Report();
      }
    }
    backoff.Sleep();
  }
  return StopRequested();
}

}  // namespace walpost
