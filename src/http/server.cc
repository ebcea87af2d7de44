// cpp-httplib speaks the protocol. The connections are ours, because it bounds neither how long a
// request may trickle in nor how large its head or a chunked body may be.
#include "walpost/http/server.h"

// The head's size is its only limit, in the versions that count headers too.
#define CPPHTTPLIB_HEADER_MAX_COUNT 10000
#include <httplib.h>
#include <poll.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/http/guard.h"

namespace walpost {
namespace {

using SteadyClock = std::chrono::steady_clock;

constexpr size_t kMaxConnections = 32;
constexpr size_t kMaxHeadBytes = 32 << 10;
constexpr size_t kMaxBodyBytes = 1 << 20;
constexpr auto kTransferTime = std::chrono::seconds(5);  // For a whole request, or a whole reply.
constexpr auto kLingerTime = std::chrono::seconds(1);

// Debian's versions of the library and the archive's each ask for some of these.
// NOLINTBEGIN(modernize-use-override)
struct ReadyStream : httplib::Stream {
  virtual bool is_readable() const { return true; }
  virtual bool is_writable() const { return true; }
  virtual bool wait_readable() const { return true; }
  virtual bool wait_writable() const { return true; }
  virtual time_t duration() const { return 0; }
};
// NOLINTEND(modernize-use-override)

// One connection, which carries one request within a budget of bytes and of time.
class BoundedStream final : public ReadyStream {
 public:
  explicit BoundedStream(int socket) : socket_(socket) {}
  ~BoundedStream() override { close(socket_); }

  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }

  ssize_t read(char* out, size_t size) override {
    if (allowed_bytes == 0) return Refuse(in_body ? 413 : 431);
    if (unread_.empty()) {
      if (!Await(POLLIN)) return Refuse(408);
      const ssize_t got = recv(socket_, buffer_.data(), buffer_.size(), 0);
      if (got <= 0) return -1;
      unread_ = {buffer_.data(), static_cast<size_t>(got)};
    }
    size = unread_.copy(out, std::min(size, allowed_bytes));
    unread_.remove_prefix(size);
    allowed_bytes -= size;
    return static_cast<ssize_t>(size);
  }

  ssize_t write(const char* bytes, size_t size) override {
    if (!std::exchange(wrote_, true) || std::exchange(handled, false)) RestartClock(kTransferTime);
    return Await(POLLOUT) ? send(socket_, bytes, size, MSG_NOSIGNAL) : -1;
  }

  // Closing with bytes unread would reset the connection, and the client might lose the reply.
  void Linger() {
    shutdown(socket_, SHUT_WR);
    RestartClock(kLingerTime);
    while (Await(POLLIN) && recv(socket_, buffer_.data(), buffer_.size(), 0) > 0) continue;
  }

  size_t allowed_bytes = kMaxHeadBytes;
  bool in_body = false;
  bool handled = false;
  int refusal = 0;                    // The status that a spent budget calls for.
  std::atomic<bool> waiting = false;  // For the client.

 private:
  void RestartClock(SteadyClock::duration time) { deadline_ = SteadyClock::now() + time; }

  bool Await(int16_t events) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - SteadyClock::now());
    pollfd watched = {socket_, events, 0};
    waiting = true;
    const bool ready = left.count() > 0 && poll(&watched, 1, static_cast<int>(left.count())) > 0;
    waiting = false;
    return ready;
  }

  ssize_t Refuse(int status) {
    refusal = status;
    return -1;
  }

  const int socket_;
  SteadyClock::time_point deadline_ = SteadyClock::now() + kTransferTime;
  std::array<char, 4096> buffer_;
  absl::string_view unread_;
  bool wrote_ = false;
};

thread_local BoundedStream* current_stream = nullptr;

HttpReply LimitReply(int status) {
  switch (status) {
    case 408:
      return HttpReply::Error(status, "The request took more than the limit of 5 seconds");
    case 413:
      return HttpReply::Error(status, "The body is larger than the limit of 1 MiB");
    case 414:
    case 431:
      return HttpReply::Error(status, "The head is over the limit of 32 KiB, or of 8 KiB a line");
    default:
      return HttpReply::Error(status, "The request is not HTTP that walpost understands");
  }
}

void CopyReply(HttpReply reply, httplib::Response& response) {
  response.status = reply.status;
  response.body = std::move(reply.body);
  response.headers.insert(reply.headers.begin(), reply.headers.end());
  if (!reply.content_type.empty()) response.set_header("Content-Type", reply.content_type);
}

class BoundedServer final : public HttpServer, private httplib::Server {
 public:
  BoundedServer(HttpOptions options, HttpServer::Handler handler)
      : options_(std::move(options)), handler_(std::move(handler)) {
    // The library's default, SO_REUSEPORT, would let two processes share the port unawares.
    set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
    set_tcp_nodelay(true);
    set_default_headers({{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      std::optional<HttpReply> refusal = Admit(request);
      if (!refusal) return HandlerResponse::Unhandled;
      CopyReply(*std::move(refusal), response);
      return HandlerResponse::Handled;
    });
    set_error_handler(HandlerWithResponse([](const httplib::Request&, httplib::Response& response) {
      if (!response.body.empty()) return HandlerResponse::Unhandled;
      const int refusal = current_stream->refusal;
      CopyReply(LimitReply(refusal != 0 ? refusal : response.status), response);
      return HandlerResponse::Handled;
    }));
    const auto route = [this](const httplib::Request& request, httplib::Response& response) {
      CopyReply(Answer(request), response);
      current_stream->handled = true;
    };
    Get("/", route).Post("/", route).Put("/", route).Patch("/", route).Delete("/", route);
    Options("/", route);
  }

  ~BoundedServer() override {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    shutdown(svr_sock_, SHUT_RDWR);
    for (const BoundedStream& stream : streams_) shutdown(stream.socket(), SHUT_RD);
    changed_.wait(lock, [&] { return streams_.empty(); });
    lock.unlock();
    if (acceptor_.joinable()) acceptor_.join();
    close(svr_sock_);
  }

  absl::Status Listen() {
    ListenAddress& wanted = options_.address;
    errno = 0;
    if (wanted.port == 0 ? (wanted.port = bind_to_any_port(wanted.host)) < 0
                         : !bind_to_port(wanted.host, wanted.port)) {
      wanted.port = std::max(wanted.port, 0);
      const bool known = errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES;
      return absl::UnavailableError(absl::StrCat("cannot listen on ", wanted.ToString(), ": ",
                                                 known ? strerror(errno) : "unknown host"));
    }
    ::listen(svr_sock_, SOMAXCONN);
    sockaddr_storage bound = {};
    socklen_t size = sizeof bound;
    getsockname(svr_sock_, reinterpret_cast<sockaddr*>(&bound), &size);
    on_loopback_ = bound.ss_family == AF_INET
                       ? ntohl(reinterpret_cast<sockaddr_in&>(bound).sin_addr.s_addr) >> 24 == 127
                       : IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<sockaddr_in6&>(bound).sin6_addr);
    acceptor_ = std::thread([this] { Accept(); });
    return absl::OkStatus();
  }

  const ListenAddress& address() const override { return options_.address; }
  bool takes_changes() const override { return on_loopback_ || !options_.token.empty(); }

 private:
  void Accept() {
    while (true) {
      const int socket = accept4(svr_sock_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      std::unique_lock lock(mutex_);
      if (socket < 0) changed_.wait_for(lock, std::chrono::milliseconds(10));
      // When all places are taken, the client that has dawdled longest gives up its own.
      while (!stopping_ && streams_.size() >= kMaxConnections) {
        const auto slowest = std::find_if(streams_.begin(), streams_.end(),
                                          [](const auto& stream) { return stream.waiting.load(); });
        if (slowest != streams_.end()) shutdown(slowest->socket(), SHUT_RDWR);
        changed_.wait_for(lock, std::chrono::milliseconds(10));
      }
      if (stopping_) return static_cast<void>(close(socket));
      if (socket < 0) continue;
      const auto stream = streams_.emplace(streams_.end(), socket);
      try {
        std::thread([this, stream] { Serve(stream); }).detach();
      } catch (const std::system_error&) {
        streams_.erase(stream);
      }
    }
  }

  void Serve(std::list<BoundedStream>::iterator stream) {
    current_stream = &*stream;
    Process(*this, *stream);
    stream->Linger();
    const std::lock_guard lock(mutex_);
    streams_.erase(stream);
    changed_.notify_all();
  }

  // Debian 12's and Debian 13's versions of the library differ here.
  template <typename Self>
  static void Process(Self& self, BoundedStream& stream) {
    bool closed = false;
    if constexpr (absl::string_view(CPPHTTPLIB_VERSION).substr(0, 5) == "0.11.") {
      self.process_request(stream, /*close_connection=*/true, closed, Simplify);
    } else {
      self.process_request(stream, "", 0, "", 0, /*close_connection=*/true, closed, Simplify);
    }
  }

  // Runs between the head and the body. It keeps the library from routing, compressing, cutting
  // ranges, and reading the JSON that `curl -d` sends as a form.
  static void Simplify(httplib::Request& request) {
    current_stream->in_body = true;
    current_stream->allowed_bytes = kMaxBodyBytes;
    request.path = "/";
    request.ranges.clear();
    request.headers.erase("Accept-Encoding");
    request.headers.erase("Content-Type");
    if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding"))
      request.set_header("Content-Length", "0");
    // A string that grows leaves its smaller buffers behind, and pages cost only once written.
    size_t length = kMaxBodyBytes;
    if (request.has_header("Transfer-Encoding") ||
        absl::SimpleAtoi(request.get_header_value("Content-Length"), &length))
      request.body.reserve(std::min(length, kMaxBodyBytes));
  }

  std::optional<HttpReply> Admit(const httplib::Request& request) const {
    const Caller caller = {
        .changes = request.method != "GET" && request.method != "HEAD",
        .from_page = request.has_header("Origin") || request.has_header("Sec-Fetch-Site"),
        .host = request.get_header_value("Host"),
        .authorization = request.get_header_value("Authorization")};
    if (std::optional<HttpReply> refusal = Screen(options_, on_loopback_, caller)) return refusal;
    if (request.has_header("Content-Encoding"))
      return HttpReply::Error(415, "Send the body without a Content-Encoding");
    double length = 0;
    if (absl::SimpleAtod(request.get_header_value("Content-Length"), &length) &&
        length > kMaxBodyBytes) {
      return LimitReply(413);
    }
    return std::nullopt;
  }

  HttpReply Answer(const httplib::Request& given) const {
    HttpRequest request = {
        .method = given.method == "HEAD" ? "GET" : given.method,
        .query = {given.params.begin(), given.params.end()},
        .host = given.get_header_value("Host"),
        .wants_html = absl::StrContains(given.get_header_value("Accept"), "text/html"),
        .body = given.body,
        .may_see_secrets = MaySeeSecrets(options_, given.get_header_value("Authorization"))};
    const std::string path = given.target.substr(0, given.target.find('?'));
    for (const absl::string_view segment : absl::StrSplit(path, '/', absl::SkipEmpty()))
      request.path.push_back(DecodeSegment(segment));
    return handler_(request);
  }

  HttpOptions options_;
  const HttpServer::Handler handler_;
  bool on_loopback_ = false;
  std::thread acceptor_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<BoundedStream> streams_;  // The oldest first.
  bool stopping_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(HttpOptions options,
                                                              Handler handler) {
  auto server = std::make_unique<BoundedServer>(std::move(options), std::move(handler));
  if (absl::Status status = server->Listen(); !status.ok()) return status;
  return server;
}

}  // namespace walpost
