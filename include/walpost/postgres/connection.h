// One libpq connection, whose waits are bounded and end when a stop is requested.
#pragma once

#include <libpq-fe.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "walpost/base/clock.h"
#include "walpost/base/lsn.h"
#include "walpost/config/settings.h"
#include "walpost/postgres/sql_error.h"

namespace walpost {

std::string QuoteIdentifier(absl::string_view name);
// For SQL and replication commands alike. Every connection has standard_conforming_strings on.
std::string QuoteLiteral(absl::string_view text);
// The text of an array, to pass as a parameter.
std::string ArrayLiteral(const std::vector<std::string>& items);

// A result set. NULL reads as empty, zero or false. To read a row or a column that it lacks
// breaks an invariant: where either may be absent, ask empty() or Has() first.
class Rows {
 public:
  explicit Rows(PGresult* result = nullptr) : result_(result, PQclear) {}

  int size() const { return PQntuples(result_.get()); }
  bool empty() const { return size() == 0; }
  std::vector<std::string> ColumnNames() const;
  bool Has(const char* column) const { return PQfnumber(result_.get(), column) >= 0; }
  bool IsNull(int row, const char* column) const;
  std::string Text(int row, const char* column) const;
  int64_t Integer(int row, const char* column) const;
  uint32_t Oid(int row, const char* column) const {
    return static_cast<uint32_t>(Integer(row, column));
  }
  bool Boolean(int row, const char* column) const { return Text(row, column) == "t"; }
  Lsn Position(int row, const char* column) const {
    return Lsn::Parse(Text(row, column)).value_or(Lsn{});
  }

 private:
  int IndexOf(int row, const char* column) const;

  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

// A buffer from PQgetCopyData.
struct CopyData {
  absl::string_view view() const { return {bytes.get(), size_bytes}; }

  std::unique_ptr<char, decltype(&PQfreemem)> bytes{nullptr, PQfreemem};
  size_t size_bytes = 0;
};

// One thread at a time. It is always a session of its own in the server: a pooler that would share
// the session with other clients is refused. A statement that is given up, for whatever reason, is
// cancelled in the server, and the connection is then of no more use.
class Connection {
 public:
  enum class Kind { kSql, kReplication };
  enum class Copy { kData, kPending, kEnded };

  // Tries the hosts in turn until one is a primary. Text output is pinned to what Cell promises.
  static absl::StatusOr<Connection> OpenPrimary(const DatabaseSettings& settings,
                                                const Clock& clock);
  // To one server, whatever its role. With a `login`, see postgres/login.h.
  static absl::StatusOr<Connection> Open(const Properties& keywords, Kind kind, const Clock& clock,
                                         std::shared_ptr<DatabaseLogin> login = nullptr);
  // The keywords for each of the hosts.
  static std::vector<Properties> SplitHosts(const DatabaseSettings& settings);

  // Another connection to the same server.
  absl::StatusOr<Connection> OpenAnother(Kind kind) const {
    return Open(keywords_, kind, *clock_, login_);
  }

  // A quick statement. A server that takes longer than `timeout` counts as lost.
  absl::StatusOr<Rows> Query(const std::string& sql,
                             const std::vector<std::string>& parameters = {},
                             absl::Duration timeout = absl::Seconds(10));
  // A statement that may wait on other sessions. `each_second` runs while it does, and may end the
  // wait, as a stop request does.
  absl::StatusOr<Rows> Execute(const std::string& sql,
                               const std::function<absl::Status()>& each_second = nullptr);

  // Has the server parse `sql` without running it. It is an error unless that is one statement.
  absl::Status Parse(const std::string& sql);

  // Asks the server to end the running statement. Closing the connection would not: a server
  // process that waits for a lock does not look at its socket.
  void Cancel() const;

  // During a COPY: takes a message that has arrived, without reading the socket.
  absl::StatusOr<Copy> TakeCopyData(CopyData& data);
  // Reads what the socket has.
  absl::Status Consume();
  // Whether the socket became ready before `timeout` passed or a signal arrived.
  bool Await(absl::Duration timeout, bool writable = false) const;

  PGconn* get() const { return connection_.get(); }
  int server_version() const { return PQserverVersion(get()); }
  // PostgreSQL's name for the encoding of the database.
  std::string server_encoding() const;
  std::string address() const;
  const Clock& clock() const { return *clock_; }

 private:
  Connection(Properties keywords, const Clock& clock, std::shared_ptr<DatabaseLogin> login)
      : keywords_(std::move(keywords)), clock_(&clock), login_(std::move(login)) {}

  absl::Status Connect(Kind kind);
  absl::Status ConnectWith(Properties keywords, Kind kind);
  absl::Status Configure(Kind kind);
  absl::Status RefuseSharedSession();
  absl::StatusOr<Rows> Collect(const std::function<absl::Status()>& while_waiting);
  absl::Status Lost() const;

  Properties keywords_;
  const Clock* clock_;
  std::shared_ptr<DatabaseLogin> login_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
};

}  // namespace walpost
