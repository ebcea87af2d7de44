#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walpost/ports/polled_database.h"
#include "walpost/postgres/outbox_sql.h"

namespace walpost {

// For `check` and `status`.
struct PolledTableState {
  std::string name;
  absl::Status fault;  // Why it cannot be polled. The rest is then unknown.
  PendingCount backlog;
  int poller_pid = 0;     // The server process of the relay that polls it, if one does.
  std::string index_sql;  // Creates the index of pending rows, if there is none.
  bool has_order = false;
};

// Polling, on one connection. The turn to poll is an advisory lock, so it ends with the session.
class PostgresPoller : public PolledDatabase {
 public:
  PostgresPoller(const Settings& settings, const Clock& clock)
      : settings_(settings), clock_(clock) {}

  absl::Status Connect() override;
  void Disconnect() override { connection_.reset(); }
  absl::Status KeepAlive() override { return sql().Query("SELECT").status(); }
  absl::StatusOr<std::vector<TableIdentity>> FindTables(
      const std::vector<TableIdentity>& known) override;
  absl::Status CheckTableCount(size_t tables) const override {
    return walpost::CheckTableCount(settings_, tables);
  }
  absl::StatusOr<std::unique_ptr<PendingRows>> Open(const TableIdentity& table) override;
  std::vector<bool> Survey(std::span<PendingRows* const> tables, bool or_changed) override;
  absl::StatusOr<std::optional<std::string>> TryToLead(
      const std::vector<TableIdentity>& tables) override;

  // Connects if need be. It changes nothing, and may run beside a relay.
  absl::StatusOr<std::vector<PolledTableState>> Inspect(const std::vector<TableIdentity>& known);

 private:
  Connection& sql() { return connection_.value(); }
  absl::StatusOr<OutboxSql> Describe(const TableIdentity& table);

  const Settings& settings_;
  const Clock& clock_;
  std::optional<Connection> connection_;
  std::string system_id_;
  std::optional<Inventory> inventory_;  // As of the last FindTables().
};

}  // namespace walpost
