#include "walpost/ops/outbox.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/catalog/config_stamp.h"
#include "walpost/engine/engine.h"
#include "walpost/feed/known_tables.h"
#include "walpost/feed/pipeline_rules.h"
#include "walpost/ops/backfill.h"
#include "walpost/ops/row_batches.h"

namespace walpost {

Outbox::Outbox(Connector& connector, std::unique_ptr<PostgresOutbox> database, Catalog catalog)
    : connector_(connector),
      catalog_(std::move(catalog)),
      database_(std::move(database)),
      scanner_(*connector.sink, connector.clock) {
  for (OutboxTable& table : database_->tables())
    tables_.emplace_back(std::move(table), *connector.pipeline);
}

absl::StatusOr<Outbox> Outbox::Open(Connector& connector) {
  Connector::KnownTables known = connector.ReadKnownTables();
  ASSIGN_OR_RETURN(std::unique_ptr<PostgresOutbox> database,
                   PostgresOutbox::Open(connector.settings, connector.clock, known.outboxes));
  return Outbox(connector, std::move(database), std::move(known.catalog));
}

absl::StatusOr<std::vector<const PlannedTable*>> Outbox::EventTables() const {
  std::vector<const PlannedTable*> found;
  for (const PlannedTable& table : tables_) {
    if (!table.plan->is_outbox) continue;
    if (settings().outbox.polling && !table.has_published_at) {
      return absl::FailedPreconditionError(absl::StrCat(
          "walpost.source is polling, but ", table.name(), " has no column published_at"));
    }
    RETURN_IF_ERROR(CheckTimeColumn(settings(), table));
    RETURN_IF_ERROR(Annotate(table.plan->Check(), table.name()));
    found.push_back(&table);
  }
  if (!found.empty()) return found;
  return absl::InvalidArgumentError(
      "this command works on outbox tables, and the connector captures no table that has the "
      "columns of an EventRouter in `transforms`");
}

absl::StatusOr<RelayProgress> Outbox::BeginSnapshot() {
  ASSIGN_OR_RETURN(const std::vector<const PlannedTable*> tables, EventTables());
  RETURN_IF_ERROR(database_->BeginSnapshot({tables.begin(), tables.end()}));
  return AwaitRelay(Awaited::kInserts);
}

std::vector<const PlannedTable*> Outbox::PlainTables() const {
  std::vector<const PlannedTable*> found;
  for (const PlannedTable& table : tables_) {
    if (table.plan->carries_signals) continue;
    if (!table.plan->is_outbox && connector_.uses_slot()) found.push_back(&table);
  }
  return found;
}

std::vector<const PlannedTable*> Outbox::SignalTables() const {
  std::vector<const PlannedTable*> found;
  for (const PlannedTable& table : tables_) {
    if (table.plan->carries_signals) found.push_back(&table);
  }
  return found;
}

absl::Status Outbox::CheckIsRelaysConfig() {
  RETURN_IF_ERROR(connector_.source->Connect());
  ASSIGN_OR_RETURN(const StartupState state, connector_.ReadState());
  connector_.source->Disconnect();
  const uint64_t digest = state.config.digest;
  if (digest == 0 || digest == DigestOfConfig(settings().masked)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the relay last ran with other tables, columns, transforms or converters than this config "
      "has, so the surplus keys may be those of its rows; repair with the relay's config");
}

absl::Status Outbox::Backfill(const PlannedTable& table, const std::string& condition) {
  ASSIGN_OR_RETURN(const SnapshotJob job,
                   PlanBackfill(connector_, {table.name()}, condition, /*rows_per_second=*/0));
  ASSIGN_OR_RETURN(const std::optional<Slot> slot, connector_.source->slot().Find());
  if (!slot || slot->holder_pid == 0) {
    return absl::FailedPreconditionError(
        "only a running relay can send them in order with its stream; start it, and repair again");
  }
  RETURN_IF_ERROR(SubmitBackfill(connector_, job));
  ASSIGN_OR_RETURN(const SnapshotJob last, AwaitBackfill(connector_, job.id));
  if (last.error.empty() && !last.paused && !last.cancelled) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat("the backfill ", job.id,
                                         last.paused      ? " was paused"
                                         : last.cancelled ? " was cancelled"
                                                          : " failed: " + last.error));
}

absl::StatusOr<RelayProgress> Outbox::AwaitRelay(Awaited awaited) {
  if (!connector_.uses_slot()) return RelayProgress::OfPolling();
  PostgresDatabase& source = *connector_.source;
  RETURN_IF_ERROR(source.Connect());
  ASSIGN_OR_RETURN(Connection * connection, source.Sql());
  ASSIGN_OR_RETURN(const Lsn now, source.MarkWal());
  ASSIGN_OR_RETURN(const SentRowsPredicate acknowledged,
                   FindAcknowledgedRows(*connection, settings().database, now, awaited));
  ASSIGN_OR_RETURN(const StartupState state, connector_.ReadState());
  source.Disconnect();
  return RelayProgress::OfSlot(acknowledged, state);
}

LetterReplay Outbox::Letters(const EventChoice& choice) {
  return {settings(),          clock(), *connector_.pipeline, *database_, scanner_,
          database_->tables(), choice};
}

absl::StatusOr<int64_t> Outbox::Resend(ReplaySource& source, const ReplayOptions& options) {
  for (const PlannedTable& table : tables_)
    RETURN_IF_ERROR(CheckHiddenColumns(table, PipelineRules(*connector_.pipeline), catalog_));
  KafkaSink& sink = *connector_.sink;
  // The engine would wait minutes for brokers that are not there.
  const absl::Status reached = sink.Describe(settings().kafka.position_topic).status();
  if (Classify(reached) == Fault::kNoAnswer) return reached;
  ReplayFeed feed(clock(), source, options);
  const absl::Status status =
      Engine(settings(), clock(), *connector_.pipeline, sink, sink, *connector_.connector_status)
          .RunSession(feed);
  if (status.ok()) return feed.confirmed();
  return Annotate(status,
                  absl::StrCat("sent ", feed.confirmed(), " of ", options.total, " events"));
}

absl::StatusOr<int64_t> Outbox::ResendRows(SpillSorter<RowRef>& rows,
                                           const ReplayOptions& options) {
  RowReplay source = Rows(rows);
  return Resend(source, options);
}

RowReplay Outbox::Rows(SpillSorter<RowRef>& rows) {
  return {clock(), *database_, tables_,
          [&rows](size_t most_rows) { return TakeRowBatch(rows, most_rows); }};
}

}  // namespace walpost
