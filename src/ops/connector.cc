#include "walpost/ops/connector.h"

#include <random>

#include "absl/strings/str_format.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/engine/engine.h"
#include "walpost/feed/known_tables.h"
#include "walpost/feed/polling_feed.h"
#include "walpost/feed/snapshot_only_feed.h"
#include "walpost/feed/wal_feed.h"
#include "walpost/kafka/signal_topic.h"
#include "walpost/ops/loaded_config.h"
#include "walpost/ops/signal_file.h"
#include "walpost/otlp/span_exporter.h"
#include "walpost/postgres/heartbeat_query.h"
#include "walpost/postgres/postgres_poller.h"
#include "walpost/postgres/table_reader.h"
#include "walpost/secrets/stores.h"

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

// A mask that cannot hold is a fault of the config, and best found before there is a slot. If the
// tables cannot be read now, the stream holds at the first change of that table instead.
absl::Status RefuseUnsafeMasks(const Settings& settings, Pipeline& pipeline, const Clock& clock) {
  if (settings.options.Scope("column.mask.").All().empty()) return absl::OkStatus();
  absl::StatusOr<Connection> sql = Connection::OpenPrimary(settings.database, clock);
  if (!sql.ok()) return absl::OkStatus();
  const absl::StatusOr<Inventory> inventory = ReadInventory(*sql, settings);
  if (!inventory.ok()) return absl::OkStatus();
  for (const Inventory::Captured& captured : inventory->captured()) {
    const absl::StatusOr<Table> table = ReadTable(*sql, captured);
    if (!table.ok()) break;
    const absl::Status fault = pipeline.Compile(*table)->mask_fault;
    if (!fault.ok()) return absl::InvalidArgumentError(fault.message());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Connector>> Connector::Load(const ConfigSources& sources,
                                                           const Clock& clock) {
  const int64_t written_us = ConfigWrittenAt(sources, clock);
  ASSIGN_OR_RETURN(Settings loaded, LoadSettings(sources, RealSecretStores(clock)));
  return Create(std::move(loaded), sources, written_us, clock);
}

absl::StatusOr<std::unique_ptr<Connector>> Connector::Create(Settings loaded,
                                                             const ConfigSources& sources,
                                                             int64_t written_us,
                                                             const Clock& clock) {
  ASSIGN_OR_RETURN(std::unique_ptr<Connector> connector,
                   Assemble(std::move(loaded), sources, written_us, clock));
  if (sources.offline) return connector;
  connector->AddDatabase();
  RETURN_IF_ERROR(connector->AddKafka());
  return connector;
}

absl::StatusOr<std::unique_ptr<Connector>> Connector::Assemble(Settings loaded,
                                                               const ConfigSources& sources,
                                                               int64_t written_us,
                                                               const Clock& clock) {
  auto connector =
      std::make_unique<Connector>(Connector{clock, std::move(loaded), sources, written_us});
  const Settings& settings = connector->settings;
  connector->registries =
      std::make_unique<Registries>(*settings.credentials, clock, sources.offline);
  ASSIGN_OR_RETURN(connector->pipeline,
                   Pipeline::Create(settings, NewRunId(clock), connector->registries.get()));
  connector->registries->Allow(RegistryUse::kLookUp);
  ASSIGN_OR_RETURN(connector->warnings, ReviewUnreadKeys(settings));
  connector->warnings.insert(connector->warnings.begin(), settings.warnings.begin(),
                             settings.warnings.end());
  return connector;
}

void Connector::AddDatabase() {
  source = std::make_unique<PostgresDatabase>(settings, clock);
  catalog = std::make_unique<CatalogKeeper>(settings, clock, source->catalog(), *pipeline);
}

absl::Status Connector::AddKafka() {
  ASSIGN_OR_RETURN(sink, KafkaSink::Create(settings, clock));
  if (!settings.signals.topic.empty()) {
    ASSIGN_OR_RETURN(signal_topic, SignalTopic::Create(settings, clock));
  }
  return absl::OkStatus();
}

absl::Status Connector::Probe() {
  absl::Status status =
      uses_slot() ? source->Connect() : Connection::OpenPrimary(settings.database, clock).status();
  source->Disconnect();
  return status;
}

absl::StatusOr<FormerNames> Connector::ReadFormerNames() {
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(settings, *sink));
  if (!journal.position) return FormerNames();
  RETURN_IF_ERROR(source->primary().Connect());
  const absl::Status loaded = catalog->Load(*sink, journal.position, /*afresh=*/false);
  source->Disconnect();
  RETURN_IF_ERROR(loaded);
  return catalog->former_names();
}

Connector::KnownTables Connector::ReadKnownTables() {
  const auto read = [&]() -> absl::StatusOr<KnownTables> {
    ASSIGN_OR_RETURN(const Journal journal, ReadJournal(settings, *sink));
    const std::optional<Position>& position = journal.position;
    if (!position || position->catalog_digest == 0) return KnownTables{Catalog(settings)};
    ASSIGN_OR_RETURN(const Catalog stored, ReadCatalog(settings, *sink, position->catalog_digest));
    return KnownTables{stored, KnownTablesOf(stored, *position)};
  };
  absl::StatusOr<KnownTables> known = read();
  if (known.ok()) return *std::move(known);
  LogWarning("any outbox that was renamed is left out: ", known.status().message());
  return {Catalog(settings)};
}

absl::Status Connector::Run() {
  registries->Allow(RegistryUse::kRegister);
  RETURN_IF_ERROR(RefuseUnsafeMasks(settings, *pipeline, clock));
  const HeartbeatQuery heartbeat_query(settings, clock);
  static SendBudget process_budget;
  Engine engine(settings, clock, *pipeline, *sink, *sink, *connector_status, &process_budget,
                SpanExporter::OfProcess());
  if (!uses_slot()) {
    PostgresPoller database(settings, clock);
    PollingFeed feed(settings, clock, database, *pipeline, *sink, *connector_status,
                     DescribeLoadedConfig(sources, settings, written_us, clock));
    absl::Status outcome = engine.Run(feed);
    must_reload = feed.must_reload();
    return outcome;
  }
  if (settings.snapshot.mode == SnapshotMode::kInitialOnly) {
    SnapshotOnlyFeed feed(settings, clock, *source, *pipeline, *sink, *connector_status);
    return engine.Run(feed);
  }
  SignalFile signal_file(settings.signals, clock);
  WalFeed feed(settings, clock, *source, *pipeline, *sink, *connector_status,
               DescribeLoadedConfig(sources, settings, written_us, clock));
  if (signal_topic) feed.AddSignalChannel(*signal_topic);
  if (!settings.signals.file.empty()) feed.AddSignalChannel(signal_file);
  feed.set_has_started(has_started);
  absl::Status outcome = engine.Run(feed);
  has_started = feed.has_started();
  must_reload = feed.must_reload();
  return outcome;
}

}  // namespace walpost
