// Turns changes into the bytes that Debezium would send. No I/O, no clock, one thread.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config/settings.h"
#include "walpost/model/change.h"
#include "walpost/model/notification.h"
#include "walpost/model/record.h"
#include "walpost/model/router_columns.h"
#include "walpost/model/table.h"
#include "walpost/transform/trace_options.h"

namespace walpost {

class SchemaRegistries;

// All that one change yields, in order; often one record, or none. Valid until the next call on the
// pipeline or any of its plans, and no longer than the change's own bytes. An error is an
// EventFault if this one event's data is to blame, and a TableFault if its table does not suit the
// config. Any other is a schema registry's, and says nothing of the event. It names the cause and
// never holds a payload. The same call may then be repeated.
using Output = absl::StatusOr<std::span<const EncodedRecord>>;

// The compiled way from one version of one table to Kafka. It must not outlive its pipeline.
class Plan {
 public:
  virtual ~Plan() = default;

  // The change has one cell for each of the table's columns.
  virtual Output Process(const Change& change, const Provenance& provenance) = 0;

  // A TableFault if all inserts would fail, as when the router lacks a column, or all deletes.
  virtual absl::Status Check() = 0;

  // What people call this event: the router's id column, else the key's columns. May be empty.
  virtual std::string EventId(const Change& change) const = 0;

  // The cells that may leave the database, for a dead letter. Unchanged TOAST values are left out,
  // as is whatever the config hides: a column, or a member of the payload.
  virtual std::vector<KeptCell> Keep(std::span<const Cell> row) const = 0;

  // A TableFault if Keep() must leave out a whole payload to hide a member of it. Only a person may
  // then decide to skip the event.
  virtual absl::Status CheckKeep(const Change& change) const = 0;

  // The cells that records are made of, and those of the key that the table gives them.
  std::vector<SentCell> sent_cells;
  std::vector<int> key_cells;

  // Set if a masked value of the table would go out in the clear. Check() fails then too.
  absl::Status mask_fault;

  // Whether a column may name the topic of its change events, as with `route.by.field`.
  bool rows_choose_topic = false;

  // Whether an event router takes this table's inserts, and the table has that router's columns.
  bool is_outbox = false;
  // Their names in the table. All are empty unless it is an outbox.
  RouterColumns router;

  // Whether the table's inserts are Debezium's signals.
  bool carries_signals = false;

  // The cell that holds an outbox event's type, if there is one and it may leave the database.
  std::optional<int> type_column;

  // The cell that holds a row's trace context, likewise.
  std::optional<size_t> trace_cell;
};

class Pipeline {
 public:
  // Builds the transforms and the converters. A failure is a config fault. `run_id` is a UUID.
  // `registries` must outlive the pipeline.
  static absl::StatusOr<std::unique_ptr<Pipeline>> Create(const Settings& settings,
                                                          absl::string_view run_id,
                                                          SchemaRegistries* registries = nullptr);

  virtual ~Pipeline() = default;

  // Never fails: where the table does not suit the config, its changes are TableFaults.
  virtual std::unique_ptr<Plan> Compile(const Table& table) = 0;

  absl::Status CheckTable(const Table& table) { return Compile(table)->Check(); }

  // Whether the config keeps this column's value, or a part of it, from going out: by the column
  // lists, a mask, a hash or truncation, or with MaskField or ReplaceField.
  virtual bool Hides(absl::string_view qualified_table_name,
                     absl::string_view column_name) const = 0;

  virtual Output ProcessMessage(const LogicalMessage& message, const Provenance& provenance) = 0;

  // What people call the event in a message, where the router finds an id in it. May be empty.
  virtual std::string EventId(const LogicalMessage& message) = 0;

  // A message's content for its dead letter, without the members that the config hides. Fails as
  // Plan::CheckKeep does.
  virtual absl::StatusOr<std::string> Keep(const LogicalMessage& message) const = 0;

  // Yields nothing where the converters cannot write a heartbeat.
  virtual Output Heartbeat(const Provenance& provenance) = 0;

  virtual Output Notify(const Notification& notification) = 0;

  // Transaction metadata. Called around the changes of each streamed transaction that has any.
  virtual Output Begin(const Provenance& provenance) = 0;
  virtual Output Commit(const Provenance& provenance) = 0;

  // The last output was not sent, so its event does not count in its transaction.
  virtual void Retract() = 0;

  // Frees what a huge event took, which the next event would do too. That ends the last output.
  virtual void ReleaseMemory() = 0;

  // Whether only inserts can yield a record or an error, as with an event router on every table.
  // The publication then needs no more, and the tables need no replica identity.
  virtual bool NeedsOnlyInserts() const = 0;

  virtual const TraceOptions& tracing() const = 0;

  // Remarks on the config, for the start-up log and `walpost check`.
  virtual std::vector<std::string> Notes() const = 0;
};

}  // namespace walpost
