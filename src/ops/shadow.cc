#include "walpost/ops/shadow.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/base/units.h"
#include "walpost/config/compatibility.h"
#include "walpost/convert/registered_reader.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/kafka/topic_follower.h"
#include "walpost/ops/shadow_builder.h"
#include "walpost/ops/shadow_matcher.h"
#include "walpost/postgres/temporary_slot.h"
#include "walpost/secrets/stores.h"

namespace walpost {
namespace {

constexpr absl::Duration kShadowLookInterval = absl::Seconds(1);
constexpr absl::Duration kShadowProgressInterval = absl::Seconds(10);
constexpr absl::Duration kShadowIdleWait = absl::Milliseconds(20);
constexpr absl::Duration kShadowRegistryPause = absl::Milliseconds(100);
constexpr absl::Duration kShadowWaitAfterStop = absl::Seconds(10);
constexpr size_t kShadowBatch = 200;
constexpr size_t kMostAnnouncedFindings = 20;

class ShadowRun final : ShadowBuilder::Listener {
 public:
  ShadowRun(Connector& connector, const UnstoppedClock& clock, const ShadowArguments& arguments)
      : connector_(connector),
        settings_(connector.settings),
        clock_(clock),
        arguments_(arguments),
        slot_(settings_.database, clock_, connector.source->primary(), arguments.max_wal_bytes),
        follower_(*connector.sink, clock_),
        tally_(arguments.show_values) {}

  absl::Status Start() {
    RETURN_IF_ERROR(LoadConverters());
    RETURN_IF_ERROR(connector_.source->Connect());
    RETURN_IF_ERROR(CheckLiveSlot());
    // In this order, the records of every commit that the slot has come after the noted offsets.
    RETURN_IF_ERROR(follower_.Start());
    RETURN_IF_ERROR(LoadCatalog());
    ASSIGN_OR_RETURN(start_, slot_.Open());
    matcher_ = std::make_unique<ShadowMatcher>(
        ShadowMatcher::Options{start_, arguments_.wait,
                               static_cast<size_t>(arguments_.max_memory_bytes / 2),
                               arguments_.allow_extra},
        tally_);
    builder_ = std::make_unique<ShadowBuilder>(
        ShadowBuilder::Parts{clock_, *connector_.catalog, connector_.source->rows(),
                             *connector_.pipeline, copying_.get(), reader_, *this},
        start_);
    if (settings_.heartbeat_interval > absl::ZeroDuration()) {
      if (const std::optional<OwnRecord> beat = builder_->Heartbeat())
        matcher_->NoteHeartbeat(*beat);
    }
    RETURN_IF_ERROR(FollowPrefixedTopics());
    RETURN_IF_ERROR(Look());
    LogInfo("comparing the changes from ", start_.ToString(), " for ",
            FormatTimeSpan(arguments_.duration));
    return absl::OkStatus();
  }

  ShadowReport Run() {
    const absl::Status outcome = Compare();
    slot_.Close();
    matcher_->Finish(clock_.Now(), /*was_cut_short=*/!outcome.ok());
    ShadowReport& report = tally_.report();
    if (!outcome.ok()) report.gave_up = std::string(outcome.message());
    return std::move(report);
  }

 private:
  absl::Status LoadConverters() {
    const RegistryAccess access = {connector_.registries.get(), settings_.options};
    ASSIGN_OR_RETURN(RegisteredReader key,
                     MakeRegisteredReader(settings_.key_converter, ConverterRole::kKey, access));
    ASSIGN_OR_RETURN(RegisteredReader value, MakeRegisteredReader(settings_.value_converter,
                                                                  ConverterRole::kValue, access));
    uses_registry_ = key || value;
    reader_ = RecordReader(std::move(key), std::move(value));
    if (CopiesDebezium(settings_.options)) return absl::OkStatus();
    // Whether the key would remove a difference is found by trying it.
    ConfigSources sources = connector_.sources;
    sources.overrides.emplace_back(kCopyDebezium);
    ASSIGN_OR_RETURN(copying_settings_, LoadSettings(sources, RealSecretStores(clock_)));
    ASSIGN_OR_RETURN(copying_,
                     Pipeline::Create(copying_settings_, "", connector_.registries.get()));
    return absl::OkStatus();
  }

  absl::Status CheckLiveSlot() {
    ASSIGN_OR_RETURN(const TemporarySlot::Figures figures, slot_.Look());
    const std::string& name = settings_.database.slot_name;
    if (!figures.connector_has_slot) {
      return absl::FailedPreconditionError(
          absl::StrCat("this database has no slot \"", name,
                       "\", so there is no live connector to compare with; check `slot.name`"));
    }
    if (figures.connector_pid == 0) LogWarning("no connector is reading the slot ", name, " now");
    return absl::OkStatus();
  }

  // A live walpost's catalog knows which renamed tables stay captured. Debezium has none.
  absl::Status LoadCatalog() {
    CatalogKeeper& keeper = *connector_.catalog;
    const absl::StatusOr<Journal> journal = ReadJournal(settings_, *connector_.sink);
    RETURN_IF_ERROR(keeper.Load(*connector_.sink, journal.ok() ? journal->position : std::nullopt,
                                /*afresh=*/true));
    keeper.Accept();
    if (keeper.inventory().publication().oid == 0) {
      return absl::FailedPreconditionError(absl::StrCat(
          "there is no publication \"", settings_.database.publication_name,
          "\", and shadow creates none; check `publication.name`, or if the live connector uses "
          "decoderbufs, run CREATE PUBLICATION ",
          QuoteIdentifier(settings_.database.publication_name), " FOR TABLE with its tables"));
    }
    for (const Inventory::Captured& captured : keeper.inventory().captured()) {
      if (captured.published) continue;
      LogWarning(captured.reported.QualifiedName(),
                 " is not in the publication, so it is not compared");
    }
    return absl::OkStatus();
  }

  // The live connector may send a table that walpost would leave out.
  absl::Status FollowPrefixedTopics() {
    const std::string delimiter = settings_.options.String("topic.delimiter", ".");
    const std::string prefix = settings_.topic_prefix + delimiter;
    for (const auto& [topic, ends] : follower_.ListTopics().value_or(TopicFollower::Offsets())) {
      if (absl::StartsWith(topic, prefix) && topic != settings_.signals.notification_topic &&
          topic != settings_.signals.topic && topic != settings_.dead_letters.topic) {
        RETURN_IF_ERROR(Follow(topic, /*is_needed=*/false));
      }
    }
    for (const auto& [oid, table] : connector_.catalog->inventory().tables()) {
      matcher_->NoteTable(absl::StrCat(prefix, table.schema, delimiter, table.name),
                          table.QualifiedName());
    }
    return absl::OkStatus();
  }

  absl::Status Follow(const std::string& topic, bool is_needed) {
    RETURN_IF_ERROR(follower_.Follow(topic, is_needed));
    matcher_->Watch(topic, follower_.partitions(topic));
    return absl::OkStatus();
  }

  absl::Status Compare() {
    const absl::Time end_time = clock_.Now() + arguments_.duration;
    next_progress_ = clock_.Now() + kShadowProgressInterval;
    absl::Time last_progress = clock_.Now();
    std::tuple<uint64_t, Lsn, int64_t> progress;
    while (is_streaming_ || matcher_->waiting() > 0) {
      if (IsOverdueAfterStop()) {
        return absl::AbortedError(absl::StrCat("it was interrupted while ", matcher_->waiting(),
                                               " records had no counterpart on the topics yet"));
      }
      if (clock_.interrupted()) EndAt(builder_->passed());
      const absl::Time now = clock_.Now();
      const bool ends_now = !end_ && now >= end_time;
      if (ends_now || now >= next_look_) RETURN_IF_ERROR(Look());
      if (ends_now) {
        EndAt(wal_end_);
        last_progress = now;
      }
      // A connector that works through its backlog sends only records from before the start.
      const std::tuple current(
          matcher_->settled(), builder_->passed(),
          live_slot_is_behind_ && matcher_->settled() == 0 ? live_records_ : 0);
      if (std::exchange(progress, current) != current) last_progress = now;
      if (end_ && now > last_progress + arguments_.wait) return trouble_;
      RETURN_IF_ERROR(Step());
    }
    return absl::OkStatus();
  }

  void EndAt(Lsn lsn) { builder_->EndAt(end_.emplace(std::min(lsn, end_.value_or(lsn)))); }

  // A record that waits may be one that differs or is missing, so Ctrl-C cannot just forget it.
  bool IsOverdueAfterStop() {
    if (!clock_.interrupted()) return false;
    stop_deadline_ = std::min(stop_deadline_, clock_.Now() + kShadowWaitAfterStop);
    return clock_.Now() >= stop_deadline_;
  }

  absl::Status Step() {
    ASSIGN_OR_RETURN(const bool has_built, ReadWal());
    size_t count = 0;
    for (; count < kShadowBatch && !matcher_->live_is_full(); ++count) {
      ASSIGN_OR_RETURN(const bool arrived,
                       follower_.Read(std::bind_front(&ShadowRun::AddLive, this)));
      if (!arrived) break;
    }
    if (unread_ && follower_.HasRead(unread_->second)) {
      matcher_->TopicsAreRead(unread_->first);
      unread_.reset();
    }
    if (!has_built && count == 0) clock_.Sleep(kShadowIdleWait);
    return absl::OkStatus();
  }

  // Says whether there was anything to read.
  absl::StatusOr<bool> ReadWal() {
    if (!is_streaming_) return false;
    ReplicationStream& stream = slot_.stream();
    size_t count = 0;
    for (; count < kShadowBatch && !matcher_->own_is_full(); ++count) {
      ASSIGN_OR_RETURN(bool arrived, stream.Take(frame_));
      if (!arrived) {
        RETURN_IF_ERROR(stream.Receive(absl::ZeroDuration(), /*coalesce=*/false).status());
        ASSIGN_OR_RETURN(arrived, stream.Take(frame_));
      }
      if (!arrived) break;
      RETURN_IF_ERROR(builder_->Read(frame_.view()));
      if (builder_->owes_reply()) stream.Reply(builder_->passed());
    }
    matcher_->WalIsRead(std::min(builder_->passed(), end_.value_or(builder_->passed())));
    if (end_ && builder_->passed() >= *end_) {
      is_streaming_ = false;
      slot_.Close();
      matcher_->EndWal();
      if (matcher_->waiting() > 0)
        LogInfo("waiting for the live connector to send the last ", matcher_->waiting(),
                " records");
    }
    return count > 0;
  }

  absl::Status AddLive(const EncodedRecord& record, int64_t offset) {
    absl::StatusOr<RecordTexts> texts = ShadowTextsOf(record, reader_);
    for (int attempts = 1; !texts.ok() && AwaitRegistry(texts.status(), attempts); ++attempts)
      texts = ShadowTextsOf(record, reader_);
    RETURN_IF_ERROR(texts.status());
    ++live_records_;
    matcher_->Add(LiveRecord::Of(record, offset, *std::move(texts), settings_.topic_prefix,
                                 clock_.WallTimeUs()));
    return absl::OkStatus();
  }

  absl::Status Look() {
    ASSIGN_OR_RETURN(const TemporarySlot::Figures figures, slot_.Look());
    slot_.Release(builder_->passed());
    wal_end_ = figures.wal_end;
    live_slot_is_behind_ = figures.connector_pid != 0 && figures.connector_confirmed < start_;
    const ShadowMatcher::Moment moment = matcher_->Look(
        clock_.Now(), figures.wal_end, figures.connector_confirmed, figures.connector_pid);
    if (is_streaming_) {
      RETURN_IF_ERROR(connector_.catalog->LookIfDue().status());
      connector_.catalog->Accept();
    }
    RETURN_IF_ERROR(LookAtTopics(moment));
    RETURN_IF_ERROR(ReportProgress());
    next_look_ = clock_.Now() + kShadowLookInterval;
    return absl::OkStatus();
  }

  absl::Status LookAtTopics(const ShadowMatcher::Moment& moment) {
    absl::StatusOr<TopicFollower::Offsets> ends = follower_.FindEnds();
    if (!ends.ok() && Classify(ends.status()) != Fault::kNoAnswer) return ends.status();
    if (std::exchange(trouble_, ends.status()).ok() && !ends.ok()) LogWarning(trouble_.message());
    if (!ends.ok()) return absl::OkStatus();
    for (const auto& [topic, offsets] : *ends) matcher_->Watch(topic, std::ssize(offsets));
    if (!unread_) unread_.emplace(moment, *std::move(ends));
    return absl::OkStatus();
  }

  absl::Status ReportProgress() {
    const ShadowReport& report = tally_.report();
    for (; announced_ < std::min(report.findings.size(), kMostAnnouncedFindings); ++announced_)
      LogWarning(report.findings[announced_].Describe());
    const bool has_compared = report.identical + report.different > 0;
    if (std::exchange(has_compared_, has_compared) == has_compared && clock_.Now() < next_progress_)
      return absl::OkStatus();
    next_progress_ = clock_.Now() + kShadowProgressInterval;
    LogInfo(report.Summary(), "; ", matcher_->waiting(), " wait for the live connector");
    return FollowPrefixedTopics();
  }

  absl::Status Built(OwnRecord record) override {
    if (record.topic != last_topic_) {
      RETURN_IF_ERROR(Follow(record.topic, /*is_needed=*/true));
      last_topic_ = record.topic;
    }
    matcher_->Add(std::move(record));
    return absl::OkStatus();
  }

  void Failed(const ShadowOrigin& origin, Lsn commit_lsn, const absl::Status& fault,
              bool is_cured) override {
    if (settings_.dead_letters.tolerate_errors && Classify(fault) == Fault::kEvent && !is_cured) {
      ++tally_.report().bad_events;
    } else {
      tally_.Held(origin, commit_lsn, fault, is_cured);
    }
  }

  void Signalled() override { matcher_->NoteSignal(); }

  // A schema that the registry lacks may be one that the live connector is about to register. Where
  // it did not, later events are not kept waiting.
  bool AwaitRegistry(const absl::Status& fault, int attempts) override {
    const Fault kind = Classify(fault);
    if (!uses_registry_ || (kind != Fault::kTable && kind != Fault::kNoAnswer) ||
        unregistered_.contains(std::string(fault.message()))) {
      return false;
    }
    if (attempts == 1) registry_deadline_ = clock_.Now() + arguments_.wait;
    if (clock_.Now() >= registry_deadline_) {
      unregistered_.emplace(fault.message());
      return false;
    }
    clock_.Sleep(kShadowRegistryPause);
    return !IsOverdueAfterStop() && slot_.Look().ok();
  }

  Connector& connector_;
  const Settings& settings_;
  const UnstoppedClock& clock_;
  const ShadowArguments& arguments_;
  Settings copying_settings_;
  std::unique_ptr<Pipeline> copying_;
  RecordReader reader_;
  bool uses_registry_ = false;
  TemporarySlot slot_;
  TopicFollower follower_;
  ShadowTally tally_;
  std::unique_ptr<ShadowMatcher> matcher_;
  std::unique_ptr<ShadowBuilder> builder_;
  CopyData frame_;
  std::string last_topic_;
  std::optional<std::pair<ShadowMatcher::Moment, TopicFollower::Offsets>> unread_;
  absl::Status trouble_;  // Why Kafka did not answer the last look.
  Lsn start_;
  Lsn wal_end_;
  bool live_slot_is_behind_ = false;
  int64_t live_records_ = 0;
  std::optional<Lsn> end_;
  bool is_streaming_ = true;
  absl::Time stop_deadline_ = absl::InfiniteFuture();
  absl::Time next_look_;
  absl::Time next_progress_ = absl::InfiniteFuture();
  size_t announced_ = 0;
  bool has_compared_ = false;
  absl::Time registry_deadline_;
  std::set<std::string> unregistered_;
};

}  // namespace

absl::StatusOr<ShadowReport> RunShadow(Connector& connector, UnstoppedClock& clock,
                                       const ShadowArguments& arguments) {
  if (!connector.uses_slot() || connector.settings.snapshot.mode == SnapshotMode::kInitialOnly) {
    return absl::InvalidArgumentError(
        "shadow compares streamed changes, and this connector streams none; use `walpost verify`");
  }
  // Under the connector's own name, the stream could be taken for a synchronous standby.
  connector.settings.database.connection["application_name"] = "walpost shadow";
  ShadowRun run(connector, clock, arguments);
  RETURN_IF_ERROR(run.Start());
  clock.PassOnStops(false);
  return run.Run();
}

}  // namespace walpost
