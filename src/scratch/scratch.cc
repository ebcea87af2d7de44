#include "walpost/scratch/scratch.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/kafka/topic_scan.h"
#include "walpost/position/position.h"
#include "walpost/scratch/events.h"
#include "walpost/scratch/load.h"

namespace walpost {
namespace {

constexpr absl::Duration kAwaitPatience = absl::Minutes(2);
constexpr absl::Duration kAwaitPause = absl::Milliseconds(5);

}  // namespace

ScratchRun::ScratchRun(Connector& given, ScratchPlan plan, ShowEntry show)
    : given_(given),
      plan_(std::move(plan)),
      show_(std::move(show)),
      clock_(given.clock),
      start_(clock_.Now()) {}

void ScratchRun::Note(std::string text) {
  timeline_.push_back({clock_.Now() - start_, clock_.WallTimeUs(), std::move(text)});
  show_(timeline_.back());
}

absl::Status ScratchRun::Create(int keys) {
  const std::string name = plan_.names.sql_name();
  ASSIGN_OR_RETURN(settings_, ScratchSettings(given_.settings, plan_.names, plan_.failover_slot));
  ASSIGN_OR_RETURN(sink_, KafkaSink::Create(settings_, clock_));
  ASSIGN_OR_RETURN(Connection opened, Connection::OpenPrimary(settings_.database, clock_));
  Connection& session = session_.emplace(std::move(opened));
  Note(absl::StrCat("creating ", name, "; if this process is killed, run it again with --cleanup"));
  RETURN_IF_ERROR(CreateScratchTable(session, name));
  RETURN_IF_ERROR(WithScratchAcls(CreateTopics(), plan_.exactly_once));
  StartRelay();
  RETURN_IF_ERROR(Await("the slot, which waits for every open transaction to end",
                        [&] { return status_->view().state == ConnectorState::kStreaming; }));
  RETURN_IF_ERROR(WriteBacklog(session, name, {.keys = keys, .size_bytes = kSmallestEventBytes},
                               /*first=*/0, /*count=*/1));
  RETURN_IF_ERROR(
      Await("Kafka to confirm the first event", [&] { return confirmed_events() > 0; }));
  std::vector<int64_t> offsets;
  absl::Status read;
  bool arrived = false;
  RETURN_IF_ERROR(Await("the first event to be read back", [&] {
    read = ReadBack(offsets, keys, [&](int64_t number) { arrived |= number == 0; });
    return arrived || !read.ok();
  }));
  return read;
}

absl::Status ScratchRun::CreateTopics() {
  const auto create = [&](const std::string& topic, absl::FunctionRef<absl::Status()> request) {
    absl::Status created = request();
    // A request that had no answer may have been carried out.
    if (Classify(created) != Fault::kTopic || sink_->Describe(topic).ok()) topics_.push_back(topic);
    return created;
  };
  const std::string events = plan_.names.events_topic();
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, sink_->OpenScanner());
  RETURN_IF_ERROR(create(events, [&] {
    return RetryUntilDeadline(clock_, [&] { return CreateTopic(*client, events, plan_.topic); });
  }));
  RETURN_IF_ERROR(create(plan_.names.position_topic(),
                         [&] { return sink_->Ensure(OwnTopic::kPosition).status(); }));
  // This clears a hold that is not there. A transaction would not say which right it lacks.
  RETURN_IF_ERROR(sink_->Write(HeldEntry({})));
  // Each broker learns of a new topic in its own time.
  return RetryUntilDeadline(clock_, [&] {
    const absl::StatusOr<TopicFacts> facts = sink_->Describe(events);
    if (facts.ok()) partitions_ = facts->partitions;
    return absl::IsNotFound(facts.status()) ? Reclassify(facts.status(), Fault::kNoAnswer)
                                            : facts.status();
  });
}

Removal ScratchRun::Remove() {
  StopRelay().IgnoreError();
  if (!session_) return {};
  Note("removing " + plan_.names.sql_name());
  return RemoveRun(settings_.database, *sink_, clock_, plan_.names, topics_);
}

absl::StatusOr<std::unique_ptr<Connector>> ScratchRun::NewConnector(const Clock& clock) const {
  ASSIGN_OR_RETURN(Settings settings,
                   ScratchSettings(given_.settings, plan_.names, plan_.failover_slot));
  return Connector::Create(std::move(settings), ConfigSources(), clock.WallTimeUs(), clock);
}

void ScratchRun::StartRelay() {
  status_->Enter(ConnectorState::kStarting);
  relay_ = std::make_unique<Background>(clock_, [this](const Clock& clock) -> absl::Status {
    ASSIGN_OR_RETURN(const std::unique_ptr<Connector> connector, NewConnector(clock));
    connector->connector_status = status_;
    return connector->Run();
  });
}

absl::Status ScratchRun::StopRelay() {
  if (!relay_) return absl::OkStatus();
  absl::Status outcome = relay_->Stop();
  relay_.reset();
  status_->event_metrics.Forget();
  return outcome;
}

absl::Status ScratchRun::CheckRelay() {
  if (relay_has_ended()) {
    const absl::Status outcome = StopRelay();
    return outcome.ok() ? absl::InternalError("the relay has ended")
                        : WithScratchAcls(outcome, plan_.exactly_once);
  }
  const std::optional<Problem> held = status_->view().held;
  if (!held) return absl::OkStatus();
  return WithScratchAcls(absl::FailedPreconditionError(held->message), plan_.exactly_once);
}

absl::StatusOr<Remedy> ScratchRun::CrossGap() {
  ASSIGN_OR_RETURN(const std::unique_ptr<Connector> connector, NewConnector(clock_));
  ASSIGN_OR_RETURN(const RecoveryChoices choices, ListRecoveryChoices(*connector));
  const bool forked =
      std::any_of(choices.offers.begin(), choices.offers.end(),
                  [](const auto& offer) { return offer.remedy == Remedy::kResumeAtFork; });
  const Remedy remedy = forked ? Remedy::kResumeAtFork : Remedy::kAcceptGap;
  RETURN_IF_ERROR(ApplyRemedy(*connector, remedy).status());
  return remedy;
}

absl::Status ScratchRun::Await(absl::string_view what, absl::FunctionRef<bool()> done) {
  const absl::Time deadline = clock_.Now() + kAwaitPatience;
  while (!done()) {
    if (interrupted()) return StopRequested();
    RETURN_IF_ERROR(CheckRelay());
    const std::optional<Problem> trouble = status_->view().trouble;
    // A relay waits for a right to be given, but nobody is going to give it here.
    absl::Status stuck =
        WithScratchAcls(Outage(trouble ? trouble->message : ""), plan_.exactly_once);
    if (absl::IsPermissionDenied(stuck)) return stuck;
    if (clock_.Now() >= deadline) {
      return NoAnswer("waited ", FormatTimeSpan(kAwaitPatience), " for ", what,
                      trouble ? ": " + trouble->message : "");
    }
    clock_.Sleep(kAwaitPause);
  }
  return absl::OkStatus();
}

absl::Status ScratchRun::ReadBack(std::vector<int64_t>& offsets, int keys,
                                  absl::FunctionRef<void(int64_t)> visit) {
  const absl::Status read =
      KafkaScanner(*sink_, clock_)
          .ReadOn(plan_.names.events_topic(), offsets,
                  [&](const EncodedRecord& record, int64_t /*offset*/) {
                    visit(NumberOfEvent(record.key.value_or(""), record.value.value_or(""), keys));
                    return absl::OkStatus();
                  });
  return WithScratchAcls(read, plan_.exactly_once);
}

}  // namespace walpost
