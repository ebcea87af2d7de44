// Turns changes into the records that Debezium's connector hands to the first transform. No I/O, no
// clock, one thread.
#pragma once

#include <bitset>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"
#include "walpost/config/settings.h"
#include "walpost/model/change.h"
#include "walpost/model/record.h"
#include "walpost/model/table.h"

namespace walpost {

// The fields of a change event's value, by index.
struct EnvelopeField {
  enum : int { kBefore, kAfter, kSource, kTransaction, kOp, kTsMs, kTsUs, kTsNs, kCount };
};

// What a plan reads of a table's records. The rest keeps its place in the schema and is left null.
struct Demand {
  bool key = true;
  std::bitset<EnvelopeField::kCount> fields = ~0ULL;
  // Indexes into the fields of `before` and `after`. Unset means all.
  std::optional<std::vector<int>> columns;
};

// Zero or more records, valid until the arena is reset and no longer than the input's bytes. An
// error is an EventFault: it names the column and never holds its value. The call may be repeated.
using Records = absl::StatusOr<std::span<const Record>>;

// The change events of one version of one table. It must not outlive its envelope.
class TableEvents {
 public:
  virtual ~TableEvents() = default;

  // Every record points to one of these. The first is that of an ordinary insert, update, delete or
  // snapshot row; the others are for tombstones, key changes and truncates.
  virtual std::span<const ShapePtr> shapes() const = 0;
  // Every record's topic.
  virtual const std::string& topic() const = 0;

  // The cells that make up a record's key.
  virtual const std::vector<int>& key_cells() const = 0;
  // Those of a row that it converts.
  virtual std::vector<SentCell> SentCells() const = 0;

  // From now on, converts only what `demand` names. Until the first call it converts everything.
  // A TableFault if that includes a key that is not known.
  virtual absl::Status Restrict(const Demand& demand) = 0;

  // A TableFault if `demand` names a value that would escape its mask.
  virtual absl::Status CheckMasks(const Demand& demand) const = 0;

  // The change has one cell for each of the table's columns.
  virtual Records Emit(const Change& change, const Provenance& provenance, Arena& arena) = 0;

  // The masked text of the column `id_column` if there is one, else that of the key's columns.
  // It is made only of columns that are `shown`.
  virtual std::string EventId(const Change& change, absl::string_view id_column,
                              absl::FunctionRef<bool(const std::string&)> shown) const = 0;

  // The cells that may leave the database, as PostgreSQL's text after masking and truncation.
  virtual std::vector<KeptCell> Keep(std::span<const Cell> row) const = 0;
};

class Envelope {
 public:
  // Reads its keys from `settings.options`. A failure is a config fault. `run_id` is a UUID.
  static absl::StatusOr<std::unique_ptr<Envelope>> Create(const Settings& settings,
                                                          absl::string_view run_id);

  virtual ~Envelope() = default;

  // A TableFault where the table does not suit the config, as when two fields get one name.
  virtual absl::StatusOr<std::unique_ptr<TableEvents>> Bind(const Table& table) = 0;

  // These go by names alone.
  virtual std::string TableTopic(const Table& table) const = 0;
  virtual std::string FieldName(absl::string_view column) const = 0;
  virtual bool Masks(const Table& table, const Column& column) const = 0;
  // Whether the column is excluded, masked or truncated.
  virtual bool Hides(const Table& table, const Column& column) const = 0;

  // Yields nothing for a prefix that the config leaves out.
  virtual Records Message(const LogicalMessage& message, const Provenance& provenance,
                          Arena& arena) = 0;
  virtual Records Heartbeat(const Provenance& provenance, Arena& arena) = 0;

  // Transaction metadata, which yields nothing unless the config asks for it.
  virtual Records Begin(const Provenance& provenance, Arena& arena) = 0;
  virtual Records Commit(const Provenance& provenance, Arena& arena) = 0;

  // Takes the last change or message out of its transaction's counts, since it was not sent.
  virtual void Retract() = 0;

  virtual const std::string& message_topic() const = 0;
  virtual const ShapePtr& message_shape() const = 0;
  virtual const ShapePtr& heartbeat_shape() const = 0;
  // Null unless the config asks for transaction metadata.
  virtual const ShapePtr& transaction_shape() const = 0;

  // Remarks on the config, for the start-up log and `walpost check`.
  virtual std::vector<std::string> Notes() const = 0;
};

}  // namespace walpost
