#include "walpost/postgres/connection.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/memory.h"
#include "walpost/base/status.h"
#include "walpost/postgres/login.h"
#include "walpost/postgres/lost_client.h"

namespace walpost {
namespace {

constexpr absl::Duration kWaitSlice = absl::Milliseconds(100);
constexpr absl::Duration kGraceAfterStop = absl::Seconds(2);
constexpr absl::Duration kWaitForCancel = absl::Milliseconds(250);
constexpr int kOldestServer = 140000;

// Settings that a server version lacks are left out. Row security would hide rows from a snapshot
// without a word; turned off, it is an error. A scan that starts mid-table would reorder events.
constexpr char kSessionSettings[] = R"sql(
  SELECT pg_catalog.set_config(name, value, false) FROM (VALUES
    ('DateStyle', 'ISO'), ('TimeZone', 'UTC'), ('IntervalStyle', 'postgres'),
    ('bytea_output', 'hex'), ('extra_float_digits', '3'), ('lc_monetary', 'C'),
    ('standard_conforming_strings', 'on'), ('client_min_messages', 'warning'),
    ('row_security', 'off'), ('synchronize_seqscans', 'off'), ('jit', 'off'),
    ('max_parallel_workers_per_gather', '0'), ('statement_timeout', '0'), ('lock_timeout', '0'),
    ('transaction_timeout', '0'), ('idle_session_timeout', '0'),
    ('idle_in_transaction_session_timeout', '0')) AS wanted(name, value)
  WHERE pg_catalog.current_setting(name, true) IS NOT NULL)sql";

constexpr char kServerProcessQuery[] = "SELECT pg_catalog.pg_backend_pid() AS pid";

}  // namespace

std::string QuoteIdentifier(absl::string_view name) {
  return absl::StrCat("\"", absl::StrReplaceAll(name, {{"\"", "\"\""}}), "\"");
}

std::string QuoteLiteral(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "''"}}), "'");
}

std::string ArrayLiteral(const std::vector<std::string>& items) {
  const auto quote = [](std::string* out, const std::string& item) {
    absl::StrAppend(out, "\"", absl::StrReplaceAll(item, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
  };
  return absl::StrCat("{", absl::StrJoin(items, ",", quote), "}");
}

std::vector<std::string> Rows::ColumnNames() const {
  std::vector<std::string> names(PQnfields(result_.get()));
  for (size_t i = 0; i < names.size(); ++i) names[i] = PQfname(result_.get(), static_cast<int>(i));
  return names;
}

int Rows::IndexOf(int row, const char* column) const {
  const int index = PQfnumber(result_.get(), column);
  if (index < 0 || row < 0 || row >= size()) {
    CheckFailed(absl::StrCat("a result with the column ", column, " in row ", row).c_str(),
                __FILE__, __LINE__);
  }
  return index;
}

bool Rows::IsNull(int row, const char* column) const {
  return PQgetisnull(result_.get(), row, IndexOf(row, column)) != 0;
}

std::string Rows::Text(int row, const char* column) const {
  return PQgetvalue(result_.get(), row, IndexOf(row, column));
}

int64_t Rows::Integer(int row, const char* column) const {
  int64_t value = 0;
  return absl::SimpleAtoi(Text(row, column), &value) ? value : 0;
}

std::vector<Properties> Connection::SplitHosts(const DatabaseSettings& settings) {
  Properties keywords = settings.connection;
  const std::vector<std::string> names = absl::StrSplit(keywords["host"], ',');
  const std::vector<std::string> ports = absl::StrSplit(keywords["port"], ',');
  std::vector<Properties> hosts;
  for (size_t i = 0; i < names.size(); ++i) {
    keywords["host"] = names[i];
    keywords["port"] = ports[std::min(i, ports.size() - 1)];
    hosts.push_back(keywords);
  }
  return hosts;
}

absl::StatusOr<Connection> Connection::OpenPrimary(const DatabaseSettings& settings,
                                                   const Clock& clock) {
  // Not left to libpq, whose polling interface would wait on a silent host without limit.
  std::vector<absl::Status> failures;
  for (Properties& keywords : SplitHosts(settings)) {
    keywords["target_session_attrs"] = "primary";
    absl::StatusOr<Connection> connection = Open(keywords, Kind::kSql, clock, settings.login);
    if (Classify(connection.status()) == Fault::kStop) return connection;
    if (connection.ok()) {
      for (const std::string& statement : settings.initial_statements) {
        RETURN_IF_ERROR(
            Annotate(connection->Query(statement).status(), "database.initial.statements"));
      }
      return connection;
    }
    failures.push_back(connection.status());
  }
  const std::string message =
      absl::StrJoin(failures, "; ", [](std::string* out, const absl::Status& failure) {
        absl::StrAppend(out, failure.message());
      });
  // The host that is down may be the primary, whatever the others say.
  const bool any_is_down = std::any_of(failures.begin(), failures.end(), [](const auto& failure) {
    return Classify(failure) == Fault::kOutage;
  });
  return any_is_down ? Outage(message) : absl::Status(failures.front().code(), message);
}

absl::StatusOr<Connection> Connection::Open(const Properties& keywords, Kind kind,
                                            const Clock& clock,
                                            std::shared_ptr<DatabaseLogin> login) {
  Connection connection(keywords, clock, std::move(login));
  RETURN_IF_ERROR(connection.Connect(kind));
  RETURN_IF_ERROR(connection.Configure(kind));
  return connection;
}

absl::Status Connection::Connect(Kind kind) {
  if (login_ == nullptr) return ConnectWith(keywords_, kind);
  return LogIn(*login_, keywords_, *clock_,
               [&](Properties keywords) { return ConnectWith(std::move(keywords), kind); });
}

absl::Status Connection::ConnectWith(Properties keywords, Kind kind) {
  keywords.insert({{"fallback_application_name", "walpost"},
                   {"connect_timeout", "5"},
                   {"keepalives_idle", "10"},
                   {"keepalives_interval", "5"},
                   {"keepalives_count", "3"},
                   {"tcp_user_timeout", "30000"}});
  keywords["client_encoding"] = "UTF8";
  if (kind == Kind::kReplication) keywords["replication"] = "database";
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : keywords) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  connection_.reset(PQconnectStartParams(names.data(), values.data(), /*expand_dbname=*/0));
  CHECK(connection_ != nullptr);
  PQsetErrorVerbosity(get(), PQERRORS_VERBOSE);
  PQsetNoticeProcessor(
      get(), [](void* /*self*/, const char* /*message*/) {}, nullptr);

  int seconds = 0;
  const bool bounded = absl::SimpleAtoi(keywords["connect_timeout"], &seconds) && seconds > 0;
  const absl::Time deadline = clock_->Now() + (bounded ? absl::Seconds(seconds) : absl::Minutes(1));
  for (PostgresPollingStatusType step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;) {
    if (step == PGRES_POLLING_FAILED || PQstatus(get()) == CONNECTION_BAD) {
      return ConnectError{.text = PQerrorMessage(get()),
                          .user = std::string(absl::NullSafeStringView(PQuser(get()))),
                          .needs_password = PQconnectionNeedsPassword(get()) != 0,
                          .replication = kind == Kind::kReplication}
          .ToStatus();
    }
    if (clock_->stop_requested() && kind == Kind::kSql) return StopRequested();
    if (clock_->Now() >= deadline) return Outage("PostgreSQL at ", address(), " does not answer");
    pollfd socket = {PQsocket(get()),
                     static_cast<int16_t>(step == PGRES_POLLING_READING ? POLLIN : POLLOUT), 0};
    if (poll(&socket, 1, static_cast<int>(absl::ToInt64Milliseconds(kWaitSlice))) > 0)
      step = PQconnectPoll(get());
  }
  PQsetErrorVerbosity(get(), PQERRORS_DEFAULT);
  return PQsetnonblocking(get(), 1) == 0 ? absl::OkStatus() : Lost();
}

absl::Status Connection::Configure(Kind kind) {
  if (server_version() < kOldestServer) {
    return absl::UnimplementedError(
        absl::StrCat("walpost needs PostgreSQL 14 or later, and ", address(), " runs ",
                     absl::NullSafeStringView(PQparameterStatus(get(), "server_version"))));
  }
  // No pooler shares a replication session.
  if (kind == Kind::kReplication) return Query(kSessionSettings).status();
  RETURN_IF_ERROR(RefuseSharedSession());
  return Query(absl::StrCat(kSessionSettings, ";", kNoticeLostClient)).status();
}

// A pooler in transaction mode lends a server process to a client for one transaction at a time.
// Our settings would stay with that process and reach the application, and an advisory lock would
// keep no other relay out. So this runs before anything is set.
absl::Status Connection::RefuseSharedSession() {
  const auto process_of = [](Connection& connection) -> absl::StatusOr<int64_t> {
    ASSIGN_OR_RETURN(const Rows process, connection.Query(kServerProcessQuery));
    return process.Integer(0, "pid");
  };
  ASSIGN_OR_RETURN(const int64_t ours, process_of(*this));
  if (ours == PQbackendPID(get())) return absl::OkStatus();
  // Something in between made up the process id that we were given at login. It may yet keep the
  // session for us alone, as a pooler in session mode does. It does not if our process changes, or
  // if another client gets it. Asking twice for each turn of the other defeats a round robin.
  constexpr int kRounds = 5;
  constexpr char kNeedsSecond[] =
      "walpost needs a second connection for a moment, to test the pooler";
  Connection other(keywords_, *clock_, login_);
  RETURN_IF_ERROR(Annotate(other.Connect(Kind::kSql), kNeedsSecond));
  for (int round = 0; round < kRounds; ++round) {
    ASSIGN_OR_RETURN(const int64_t first, process_of(*this));
    ASSIGN_OR_RETURN(const int64_t second, process_of(*this));
    const absl::StatusOr<int64_t> theirs = process_of(other);
    RETURN_IF_ERROR(Annotate(theirs.status(), kNeedsSecond));
    if (first == ours && second == ours && *theirs != ours) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        address(), " is a pooler that shares server sessions among its clients, as PgBouncer does ",
        "in transaction mode, and walpost needs a session of its own. Point database.hostname and ",
        "database.port at PostgreSQL itself, or at a pool with pool_mode=session"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Rows> Connection::Query(const std::string& sql,
                                       const std::vector<std::string>& parameters,
                                       absl::Duration timeout) {
  std::vector<const char*> values(parameters.size());
  std::transform(parameters.begin(), parameters.end(), values.begin(),
                 [](const std::string& text) { return text.c_str(); });
  // A replication connection takes only the simple protocol.
  const int sent = values.empty()
                       ? PQsendQuery(get(), sql.c_str())
                       : PQsendQueryParams(get(), sql.c_str(), static_cast<int>(values.size()),
                                           nullptr, values.data(), nullptr, nullptr, 0);
  if (sent == 0) return Lost();
  absl::Time deadline = clock_->Now() + timeout;
  return Collect([&] {
    if (clock_->stop_requested()) deadline = std::min(deadline, clock_->Now() + kGraceAfterStop);
    if (clock_->Now() < deadline) return absl::OkStatus();
    return Outage("PostgreSQL at ", address(), " has stopped answering");
  });
}

absl::StatusOr<Rows> Connection::Execute(const std::string& sql,
                                         const std::function<absl::Status()>& each_second) {
  if (PQsendQuery(get(), sql.c_str()) == 0) return Lost();
  absl::Time next_call = clock_->Now() + absl::Seconds(1);
  absl::Time deadline = absl::InfiniteFuture();
  absl::StatusOr<Rows> rows = Collect([&] {
    const absl::Time now = clock_->Now();
    if (clock_->stop_requested() && deadline == absl::InfiniteFuture()) {
      Cancel();
      deadline = now + kGraceAfterStop;
    }
    if (now >= deadline) return StopRequested();
    if (now < next_call || !each_second) return absl::OkStatus();
    next_call = now + absl::Seconds(1);
    return each_second();
  });
  if (!rows.ok() && clock_->stop_requested()) return StopRequested();
  return rows;
}

absl::Status Connection::Parse(const std::string& sql) {
  if (PQsendPrepare(get(), "", sql.c_str(), 0, nullptr) == 0) return Lost();
  const absl::Time deadline = clock_->Now() + absl::Seconds(10);
  return Collect([&] { return clock_->Now() < deadline ? absl::OkStatus() : Lost(); }).status();
}

absl::StatusOr<Rows> Connection::Collect(const std::function<absl::Status()>& while_waiting) {
  Rows last;
  absl::Status status;
  while (true) {
    while (PQisBusy(get()) != 0) {
      if (absl::Status given_up = while_waiting(); !given_up.ok()) {
        Cancel();
        return given_up;
      }
      Await(kWaitSlice, /*writable=*/PQflush(get()) > 0);
      if (absl::Status read = Consume(); !read.ok()) return status.ok() ? read : status;
    }
    PGresult* result = PQgetResult(get());
    if (result == nullptr) break;
    last = Rows(result);
    const ExecStatusType type = PQresultStatus(result);
    if (type == PGRES_FATAL_ERROR || type == PGRES_BAD_RESPONSE)
      status.Update(SqlError::Of(result).ToStatus());
    if (type == PGRES_COPY_OUT || type == PGRES_COPY_BOTH || type == PGRES_COPY_IN) break;
  }
  RETURN_IF_ERROR(status);
  return last;
}

// PQcancel blocks on a server that does not answer, so it gets a thread, and a brief wait.
void Connection::Cancel() const {
  if (PQtransactionStatus(get()) != PQTRANS_ACTIVE) return;
  std::packaged_task<void()> task([cancel = PQgetCancel(get())] {
    std::array<char, 256> error{};
    PQcancel(cancel, error.data(), static_cast<int>(error.size()));
    PQfreeCancel(cancel);
  });
  const std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  done.wait_for(absl::ToChronoMilliseconds(kWaitForCancel));
}

absl::StatusOr<Connection::Copy> Connection::TakeCopyData(CopyData& data) {
  char* bytes = nullptr;
  const int size = PQgetCopyData(get(), &bytes, /*async=*/1);
  if (size > 0) [[likely]] {
    data.bytes.reset(bytes);
    data.size_bytes = size;
    return Copy::kData;
  }
  if (size == 0) return Copy::kPending;
  if (size != -1) return Lost();
  const absl::Time deadline = clock_->Now() + kGraceAfterStop;
  RETURN_IF_ERROR(
      Collect([&] { return clock_->Now() < deadline ? absl::OkStatus() : Lost(); }).status());
  return Copy::kEnded;
}

absl::Status Connection::Consume() {
  return PQconsumeInput(get()) != 0 ? absl::OkStatus() : Lost();
}

bool Connection::Await(absl::Duration timeout, bool writable) const {
  pollfd socket = {PQsocket(get()), static_cast<int16_t>(POLLIN | (writable ? POLLOUT : 0)), 0};
  return poll(&socket, 1, static_cast<int>(absl::ToInt64Milliseconds(timeout))) > 0;
}

std::string Connection::server_encoding() const {
  return std::string(absl::NullSafeStringView(PQparameterStatus(get(), "server_encoding")));
}

std::string Connection::address() const {
  return absl::StrCat(absl::NullSafeStringView(PQhost(get())), ":",
                      absl::NullSafeStringView(PQport(get())));
}

absl::Status Connection::Lost() const {
  // libpq gives up the connection if it cannot hold a message, and so would the next one.
  const absl::string_view cause = PQerrorMessage(get());
  if (absl::StrContains(cause, "cannot allocate memory for") ||
      absl::StartsWith(cause, "out of memory"))
    return MakeFault(Fault::kFatal, kOutOfMemory);
  return Outage("lost the connection to PostgreSQL at ", address(), ": ", OneLine(cause));
}

}  // namespace walpost
