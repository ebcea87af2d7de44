// The simulator's world: an application, a database and a Kafka cluster, all driven by one seed.
// The real relay runs in it through the fakes of instance.h.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tests/simulation/schema.h"
#include "walpost/config/settings.h"
#include "walpost/model/table.h"
#include "walpost/position/continuity.h"

namespace walpost::simulation {

inline constexpr char kEventTopic[] = "outbox.event.order";

struct OutboxRow {
  enum class Flaw { kNone, kUnroutable, kTooLarge, kRefusedByBroker };

  std::string id;
  std::string key;
  Flaw flaw = Flaw::kNone;
  bool deleted_at_once = false;
  uint32_t table = 0;
  std::string table_name;   // At the time.
  std::string table_stamp;  // The stream announces the table again when this changes.
  bool foreign = false;     // Its table was no outbox, so it is no event.
  bool published = true;
};

struct Transaction {
  Witness witness;
  Lsn end;
  std::vector<OutboxRow> rows;  // None: it wrote to some other table.
};

struct Database {
  Lsn wal_end() const { return wal.empty() ? Lsn{1000} : wal.back().end; }

  std::vector<Transaction> wal;
  uint32_t timeline = 1;
  std::vector<TimelineEnd> history;
  Schema schema;
  std::optional<Slot> slot;
  Lsn slot_on_disk;  // What a crash takes the slot back to.
  Lsn first_slot_start;
  bool reports_decoding = true;
  int boot = 0;  // Connections from an earlier boot are dead.
  absl::Time down_until = absl::InfinitePast();
};

struct Stored {
  std::string key;
  std::string value;
  std::string event_id;
  int transaction = 0;  // Zero outside any.
};

struct Cluster {
  enum class Outcome { kOpen, kCommitted, kAborted };

  bool IsVisible(const Stored& record) const {
    return outcomes[record.transaction] == Outcome::kCommitted;
  }
  // Fences every producer so far.
  int NewEpoch();

  std::map<std::string, std::vector<Stored>> topics;  // In the order of arrival.
  std::vector<Outcome> outcomes = {Outcome::kCommitted};
  int epoch = 0;
  absl::Time down_until = absl::InfinitePast();
};

struct World {
  explicit World(uint64_t seed);

  // Not the standard distributions, whose results differ between libraries.
  uint64_t Below(uint64_t bound) { return random() % bound; }
  bool OneIn(uint64_t odds) { return Below(odds) == 0; }
  void Commit();
  // A transaction that changes no row, as DDL does.
  void CommitNothing();
  // The outbox that the table is, or is a partition of. Zero if none.
  uint32_t OutboxOf(uint32_t oid) const;
  bool database_is_up() const { return now >= database.down_until; }
  bool cluster_is_up() const { return now >= cluster.down_until; }

  std::mt19937_64 random;
  absl::Time now = absl::UnixEpoch();
  Settings settings;
  Table table;  // The columns of every table.
  bool bad_events;
  bool publishes_all_tables;
  uint32_t first_outbox = 0;
  std::set<uint32_t> outboxes;
  bool owner_changed = false;
  // The end of the WAL at the last `recover`. A row from before then is owed only while it exists.
  Lsn recovered_at;
  int questions = 0;
  Database database;
  Cluster cluster;
  int rows = 0;
  int processes = 0;
};

}  // namespace walpost::simulation
