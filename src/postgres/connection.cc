#include "walpost/postgres/connection.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr char kSqlStateUrl[] = "walpost/sqlstate";
constexpr absl::Duration kWaitSlice = absl::Milliseconds(100);
constexpr absl::Duration kGraceAfterStop = absl::Seconds(2);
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

std::string OneLine(absl::string_view text) {
  std::vector<absl::string_view> lines;
  for (absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    if (!absl::StartsWith(line, "LOCATION:")) lines.push_back(absl::StripAsciiWhitespace(line));
  }
  return absl::StrJoin(lines, " ");
}

absl::StatusCode CodeOf(absl::string_view state, absl::string_view severity) {
  if (state == "55006" || state == "42710" || state == "23505")
    return absl::StatusCode::kAlreadyExists;
  if (state == "42501" || absl::StartsWith(state, "28")) return absl::StatusCode::kPermissionDenied;
  if (state == "53400") return absl::StatusCode::kResourceExhausted;
  // Connection trouble, rollbacks, lack of resources, shutdowns, and DDL that got in between.
  for (const absl::string_view passing : {"08", "40", "53", "57", "55P03", "25006"}) {
    if (absl::StartsWith(state, passing)) return absl::StatusCode::kUnavailable;
  }
  // Whatever the server ends a session for, a new session may do well.
  const bool lost = state.empty() || severity == "FATAL" || severity == "PANIC";
  return lost ? absl::StatusCode::kUnavailable : absl::StatusCode::kUnknown;
}

// Leaves out the error's detail, which may quote a row.
absl::Status ErrorOf(const PGresult* result) {
  const auto field = [&](int code) {
    return absl::NullSafeStringView(PQresultErrorField(result, code));
  };
  const absl::string_view state = field(PG_DIAG_SQLSTATE);
  const absl::string_view hint = field(PG_DIAG_MESSAGE_HINT);
  absl::Status status(CodeOf(state, field(PG_DIAG_SEVERITY_NONLOCALIZED)),
                      absl::StrCat("PostgreSQL: ",
                                   OneLine(state.empty() ? PQresultErrorMessage(result)
                                                         : field(PG_DIAG_MESSAGE_PRIMARY)),
                                   hint.empty() ? "" : ". ", hint));
  status.SetPayload(kSqlStateUrl, absl::Cord(state));
  return status;
}

// libpq gives no code for a failed connection, only its text, in which verbose mode puts the
// SQLSTATE.
absl::Status ConnectFailure(const PGconn* connection, Connection::Kind kind) {
  const std::string text = OneLine(PQerrorMessage(connection));
  const auto says = [&](absl::string_view part) { return absl::StrContains(text, part); };
  const std::string message = absl::StrCat("PostgreSQL: ", text);
  if (kind == Connection::Kind::kReplication && says("startup parameter")) {
    return absl::UnimplementedError(absl::StrCat(
        message,
        ". Replication needs a direct connection to the server, not one through a pooler"));
  }
  if (kind == Connection::Kind::kReplication && says(" 42501: ")) {
    return absl::PermissionDeniedError(absl::StrCat(
        message, " An administrator must run: ALTER ROLE ", QuoteIdentifier(PQuser(connection)),
        " REPLICATION; (on a managed service, grant its replication role instead)"));
  }
  if (says(" 28P01: ") || PQconnectionNeedsPassword(connection) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat(message, ". Check database.user and database.password"));
  }
  if (says(" 3D000: "))
    return absl::NotFoundError(absl::StrCat(message, ". Check database.dbname"));
  if (says(" 28000: ") || says(" 42501: ")) {
    return absl::PermissionDeniedError(
        absl::StrCat(message, ". Check database.user, its rights and the server's pg_hba.conf"));
  }
  if (says("certificate") || says("private key") || says("unknown ca") ||
      says("SSL was required")) {
    return absl::PermissionDeniedError(
        absl::StrCat(message, ". Check database.hostname and the database.ssl* keys"));
  }
  return absl::UnavailableError(message);
}

// PQcancel blocks on a server that does not answer, so wait for it only briefly.
void CancelInServer(PGconn* connection) {
  std::packaged_task<void()> task([cancel = PQgetCancel(connection)] {
    std::array<char, 256> error{};
    PQcancel(cancel, error.data(), static_cast<int>(error.size()));
    PQfreeCancel(cancel);
  });
  const std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  done.wait_for(absl::ToChronoSeconds(kGraceAfterStop));
}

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

std::string SqlStateOf(const absl::Status& status) {
  return std::string(status.GetPayload(kSqlStateUrl).value_or(absl::Cord()));
}

std::vector<std::string> Rows::ColumnNames() const {
  std::vector<std::string> names(PQnfields(result_.get()));
  for (size_t i = 0; i < names.size(); ++i) names[i] = PQfname(result_.get(), static_cast<int>(i));
  return names;
}

bool Rows::IsNull(int row, const char* column) const {
  const int index = PQfnumber(result_.get(), column);
  return row >= size() || index < 0 || PQgetisnull(result_.get(), row, index) != 0;
}

std::string Rows::Text(int row, const char* column) const {
  return IsNull(row, column) ? ""
                             : PQgetvalue(result_.get(), row, PQfnumber(result_.get(), column));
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
    absl::StatusOr<Connection> connection = Open(keywords, Kind::kSql, clock);
    if (absl::IsCancelled(connection.status())) return connection;
    if (connection.ok()) {
      for (const std::string& statement : settings.initial_statements) {
        RETURN_IF_ERROR(
            Annotate(connection->Query(statement).status(), "database.initial.statements"));
      }
      return connection;
    }
    failures.push_back(connection.status());
  }
  const bool passing = std::any_of(failures.begin(), failures.end(), absl::IsUnavailable);
  return absl::Status(
      passing ? absl::StatusCode::kUnavailable : failures.front().code(),
      absl::StrJoin(failures, "; ", [](std::string* out, const absl::Status& failure) {
        absl::StrAppend(out, failure.message());
      }));
}

absl::StatusOr<Connection> Connection::Open(const Properties& keywords, Kind kind,
                                            const Clock& clock) {
  Connection connection(keywords, clock);
  RETURN_IF_ERROR(connection.Connect(kind));
  RETURN_IF_ERROR(connection.Configure());
  return connection;
}

absl::Status Connection::Connect(Kind kind) {
  Properties keywords = keywords_;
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
    if (step == PGRES_POLLING_FAILED || PQstatus(get()) == CONNECTION_BAD)
      return ConnectFailure(get(), kind);
    if (clock_->stop_requested() && kind == Kind::kSql)
      return absl::CancelledError("stop requested");
    if (clock_->Now() >= deadline)
      return absl::UnavailableError(absl::StrCat("PostgreSQL at ", address(), " does not answer"));
    pollfd socket = {PQsocket(get()),
                     static_cast<int16_t>(step == PGRES_POLLING_READING ? POLLIN : POLLOUT), 0};
    if (poll(&socket, 1, static_cast<int>(absl::ToInt64Milliseconds(kWaitSlice))) > 0)
      step = PQconnectPoll(get());
  }
  PQsetErrorVerbosity(get(), PQERRORS_DEFAULT);
  return PQsetnonblocking(get(), 1) == 0 ? absl::OkStatus() : Lost();
}

absl::Status Connection::Configure() {
  if (server_version() < kOldestServer) {
    return absl::UnimplementedError(
        absl::StrCat("walpost needs PostgreSQL 14 or later, and ", address(), " runs ",
                     absl::NullSafeStringView(PQparameterStatus(get(), "server_version"))));
  }
  return Query(kSessionSettings).status();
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
    return absl::UnavailableError(
        absl::StrCat("PostgreSQL at ", address(), " has stopped answering"));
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
      CancelInServer(get());
      deadline = now + kGraceAfterStop;
    }
    if (now >= deadline) return absl::CancelledError("stop requested");
    if (now < next_call || !each_second) return absl::OkStatus();
    next_call = now + absl::Seconds(1);
    return each_second();
  });
  if (!rows.ok() && clock_->stop_requested()) return absl::CancelledError("stop requested");
  return rows;
}

absl::StatusOr<Rows> Connection::Collect(const std::function<absl::Status()>& while_waiting) {
  Rows last;
  absl::Status status;
  while (true) {
    while (PQisBusy(get()) != 0) {
      RETURN_IF_ERROR(while_waiting());
      Await(kWaitSlice, /*writable=*/PQflush(get()) > 0);
      if (absl::Status read = Consume(); !read.ok()) return status.ok() ? read : status;
    }
    PGresult* result = PQgetResult(get());
    if (result == nullptr) break;
    last = Rows(result);
    const ExecStatusType type = PQresultStatus(result);
    if (type == PGRES_FATAL_ERROR || type == PGRES_BAD_RESPONSE) status.Update(ErrorOf(result));
    if (type == PGRES_COPY_OUT || type == PGRES_COPY_BOTH || type == PGRES_COPY_IN) break;
  }
  RETURN_IF_ERROR(status);
  return last;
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

std::string Connection::address() const {
  return absl::StrCat(absl::NullSafeStringView(PQhost(get())), ":",
                      absl::NullSafeStringView(PQport(get())));
}

absl::Status Connection::Lost() const {
  return absl::UnavailableError(absl::StrCat("lost the connection to PostgreSQL at ", address(),
                                             ": ", OneLine(PQerrorMessage(get()))));
}

}  // namespace walpost
