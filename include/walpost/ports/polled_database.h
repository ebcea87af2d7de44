// The database, as the polling feed sees it. Errors are typed by base/fault.h. One thread.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/ports/outbox_table.h"

namespace walpost {

struct PendingCount {
  int64_t rows = 0;
  int64_t oldest_us = 0;  // Since 1970; zero if there is none, or the table does not say.
};

// One table's rows whose published_at is NULL. It keeps no position, so a row that commits late is
// simply in the next list. Any call asks for a new session if the table is no longer what table()
// says, or has another name.
class PendingRows {
 public:
  struct Row {
    RowRef ref;
    bool claimed = false;         // If not, another session has it locked.
    std::span<const Cell> cells;  // Valid until the next Claim().
  };

  struct Batch {
    std::vector<Row> rows;
    // The list is at its end, or what follows these rows has changed and must be listed anew.
    bool ends_list = false;
  };

  virtual ~PendingRows() = default;

  virtual const OutboxTable& table() const = 0;
  // Not while it holds locks.
  virtual absl::StatusOr<PendingCount> Count() = 0;

  // Takes the next rows of the list, which is made anew if `first`. They stay locked until
  // Release().
  virtual absl::StatusOr<Batch> Claim(bool first) = 0;
  virtual bool holds_locks() const = 0;
  // Commits what was written under the locks. Without locks, each write commits at once.
  virtual absl::Status Release() = 0;

  // Once the locks are gone, a row may have changed or moved. It then stays pending.
  virtual absl::Status MarkPublished(std::span<const RowRef> rows) = 0;
  virtual absl::Status MarkDeadLettered(const RowRef& row, absl::string_view cause) = 0;
  // Leaves the row pending. That makes a new version of it, so `row` is updated.
  virtual absl::Status NoteFailure(RowRef& row, absl::string_view cause) = 0;
  virtual absl::StatusOr<bool> IsUnchanged(const RowRef& row) = 0;
};

class PolledDatabase {
 public:
  virtual ~PolledDatabase() = default;

  virtual absl::Status Connect() = 0;
  // Rolls back what is not committed, and gives up the turn.
  virtual void Disconnect() = 0;
  // The server ends the session of a relay that it has not heard from for a while.
  virtual absl::Status KeepAlive() = 0;

  // The tables that the config captures now, and those of `known` and their partitions that it
  // would lose track of otherwise.
  virtual absl::StatusOr<std::vector<TableIdentity>> FindTables(
      const std::vector<TableIdentity>& known) = 0;
  // An error if a connector with this many tables cannot run.
  virtual absl::Status CheckTableCount(size_t tables) const = 0;
  // An error says why the table cannot be polled. The result is valid until Disconnect().
  virtual absl::StatusOr<std::unique_ptr<PendingRows>> Open(const TableIdentity& table) = 0;

  // Which of these opened tables need a call of their own, found with far fewer: those that have a
  // pending row, and with `or_changed` those for which a call would ask for a new session. In doubt
  // a table counts. Not while one of them holds locks.
  virtual std::vector<bool> Survey(std::span<PendingRows* const> tables, bool /*or_changed*/) {
    std::vector<bool> all(tables.size(), true);
    return all;
  }

  // Takes the right to poll all of the tables, or none of them. See AwaitTurn().
  virtual absl::StatusOr<std::optional<std::string>> TryToLead(
      const std::vector<TableIdentity>& tables) = 0;
};

}  // namespace walpost
