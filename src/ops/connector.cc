#include "walpost/ops/connector.h"

#include <random>

#include "absl/strings/str_format.h"
#include "walpost/base/status.h"
#include "walpost/engine/engine.h"
#include "walpost/feed/snapshot_only_feed.h"
#include "walpost/feed/wal_feed.h"
#include "walpost/outbox/poller.h"
#include "walpost/postgres/heartbeat_query.h"

namespace walpost {
namespace {

// A version 7 UUID: the time in milliseconds, then random bits.
std::string NewRunId(const Clock& clock) {
  std::random_device random;
  const auto now_ms = static_cast<uint64_t>(clock.WallTimeUs() / 1000);
  return absl::StrFormat("%08x-%04x-7%03x-%04x-%04x%08x", now_ms >> 16, now_ms & 0xffff,
                         random() & 0xfff, 0x8000 | (random() & 0x3fff), random() & 0xffff,
                         random());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Connector>> Connector::Load(const ConfigSources& sources,
                                                           const Clock& clock) {
  ASSIGN_OR_RETURN(Settings loaded, LoadSettings(sources));
  auto connector = std::make_unique<Connector>(Connector{clock, std::move(loaded)});
  const Settings& settings = connector->settings;
  ASSIGN_OR_RETURN(connector->pipeline, Pipeline::Create(settings, NewRunId(clock)));
  ASSIGN_OR_RETURN(connector->warnings, ReviewUnreadKeys(settings));
  connector->warnings.insert(connector->warnings.begin(), settings.warnings.begin(),
                             settings.warnings.end());
  if (sources.offline) return connector;
  connector->source = std::make_unique<PostgresSource>(settings, clock);
  ASSIGN_OR_RETURN(connector->sink, KafkaSink::Create(settings, clock));
  return connector;
}

absl::Status Connector::Run() {
  const HeartbeatQuery heartbeat_query(settings, clock);
  if (!uses_slot()) return RunPoller(parts());
  Engine engine(settings, clock, *pipeline, *sink, *sink, *connector_status);
  if (settings.snapshot.mode == SnapshotMode::kInitialOnly) {
    SnapshotOnlyFeed feed(settings, clock, *source, *pipeline, *sink, *connector_status);
    return engine.Run(feed);
  }
  WalFeed feed(settings, clock, *source, *pipeline, *sink, *connector_status);
  return engine.Run(feed);
}

}  // namespace walpost
