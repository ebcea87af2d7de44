#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config/load.h"
#include "walpost/engine/connector_status.h"
#include "walpost/feed/recover.h"
#include "walpost/feed/skip.h"
#include "walpost/kafka/kafka_sink.h"
#include "walpost/ports/outbox_table.h"
#include "walpost/ports/signal_channel.h"
#include "walpost/postgres/postgres_database.h"
#include "walpost/registry/registries.h"

namespace walpost {

// One connector's real parts, wired together.
struct Connector {
  // Every failure is a config fault, or a secret store's. With `sources.offline` there is no source
  // and no sink.
  static absl::StatusOr<std::unique_ptr<Connector>> Load(const ConfigSources& sources,
                                                         const Clock& clock);
  // The same for settings that are loaded already, and were written at `written_us`.
  static absl::StatusOr<std::unique_ptr<Connector>> Create(Settings loaded,
                                                           const ConfigSources& sources,
                                                           int64_t written_us, const Clock& clock);

  // Create() in its three steps. The first makes a connector that knows no server.
  static absl::StatusOr<std::unique_ptr<Connector>> Assemble(Settings loaded,
                                                             const ConfigSources& sources,
                                                             int64_t written_us,
                                                             const Clock& clock);
  void AddDatabase();
  absl::Status AddKafka();

  // Whether the database lets it in.
  absl::Status Probe();

  // Relays until a stop is requested. DataLoss means that it stopped to protect data.
  absl::Status Run();

  // For a connector with a slot, once `source` is connected.
  absl::StatusOr<StartupState> ReadState() {
    return ReadStartupState(settings, clock, *source, *sink, *catalog);
  }
  absl::StatusOr<Position> Recover(const StartupState& state, Remedy remedy) {
    return walpost::Recover(settings, clock, *source, *sink, *catalog, state, remedy);
  }

  // The renamed tables that stay captured. An error if the position topic cannot be read.
  absl::StatusOr<FormerNames> ReadFormerNames();

  struct KnownTables {
    Catalog catalog;
    std::vector<TableIdentity> outboxes;
  };
  // The outboxes that the relay has seen, under whichever names they have now. None if the position
  // topic cannot be read: a command then sees only the tables that the config names.
  KnownTables ReadKnownTables();

  bool uses_slot() const { return !settings.outbox.polling; }

  const Clock& clock;
  Settings settings;
  ConfigSources sources;
  int64_t written_us = 0;  // See ConfigWrittenAt().
  std::vector<std::string> warnings;
  // They only look schemas up, until a command allows something else.
  std::unique_ptr<Registries> registries;
  std::unique_ptr<Pipeline> pipeline;
  std::unique_ptr<PostgresDatabase> source;
  std::unique_ptr<KafkaSink> sink;
  std::unique_ptr<SignalChannel> signal_topic;  // If the config has that channel.
  std::unique_ptr<CatalogKeeper> catalog;       // For the commands. A relay has its own.
  bool must_reload = false;                     // Run() has ended because the file has changed.
  // Kept when a failure is tried again, so that snapshot.mode=always takes no second snapshot.
  bool has_started = false;
  std::shared_ptr<ConnectorStatus> connector_status = std::make_shared<ConnectorStatus>();
};

}  // namespace walpost
