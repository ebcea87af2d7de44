#include "walpost/net/web_client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <string>

#include "tests/unit/net/loopback_server.h"
#include "walpost/base/fault.h"
#include "walpost/net/oauth.h"

namespace walpost {
namespace {

using httplib::Request;
using httplib::Response;
using testing::HasSubstr;
using testing::Not;

class WebClientTest : public testing::Test {
 protected:
  static void ExpectFault(const absl::Status& status, Fault fault, const std::string& words) {
    EXPECT_EQ(Classify(status), fault) << status;
    EXPECT_THAT(status.ToString(), HasSubstr(words));
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  }

  // A reply that never ends.
  static void Drip(Response& out, const std::string& drop) {
    out.set_chunked_content_provider("text/plain", [drop](size_t, httplib::DataSink& sink) {
      absl::SleepFor(absl::Milliseconds(5));
      return sink.write(drop.data(), drop.size());
    });
  }

  ShiftableClock clock_;
};

TEST_F(WebClientTest, SendsMethodHeadersAndBodyAndReturnsAnyStatus) {
  const LoopbackServer server([](const Request& in, Response& out) {
    out.status = 409;
    out.body = absl::StrCat(in.method, " ", in.target, " ", in.get_header_value("X-A"), in.body);
  });
  const auto reply = Fetch({.method = "PUT",
                            .url = server.Url("/" + UrlEncode("a/b c?")),
                            .headers = {{"X-A", "1"}},
                            .body = std::string("x\0y", 3)},
                           clock_);
  ASSERT_EQ(reply.status(), absl::OkStatus());
  EXPECT_EQ(reply->status, 409);
  EXPECT_EQ(reply->body, "PUT /a%2Fb%20c%3F 1" + std::string("x\0y", 3));
}

TEST_F(WebClientTest, RefusesOtherSchemesAndBrokenHeaders) {
  const LoopbackServer server([](const Request&, Response&) { ADD_FAILURE(); });
  for (const char* url : {"file:///hunter2", "hunter2", ""})
    ExpectFault(Fetch({.url = url}, clock_).status(), Fault::kFatal, "http://");
  ExpectFault(
      Fetch({.url = server.Url(), .headers = {{"X-A", "hunter2\r\nX-B: 1"}}}, clock_).status(),
      Fault::kFatal, "line break");
}

TEST_F(WebClientTest, FollowsRedirectsOnlyWithinTheServer) {
  const LoopbackServer other([](const Request&, Response&) { ADD_FAILURE(); });
  const LoopbackServer server([&](const Request& in, Response& out) {
    if (in.path == "/near") out.set_redirect("/here", 307);
    if (in.path == "/far") out.set_redirect(other.Url("/hunter2"), 307);
    if (in.path == "/loop") out.set_redirect("/loop", 307);
    if (in.path == "/here") out.body = "found";
  });
  EXPECT_EQ(Fetch({.url = server.Url("/near")}, clock_).value_or(WebReply()).body, "found");
  ExpectFault(Fetch({.url = server.Url("/far")}, clock_).status(), Fault::kFatal, other.Url());
  ExpectFault(Fetch({.url = server.Url("/loop")}, clock_).status(), Fault::kFatal, "3 times");
}

TEST_F(WebClientTest, BoundsTheSizeAndTheTimeOfAReply) {
  const LoopbackServer server([](const Request& in, Response& out) {
    Drip(out, std::string(in.path == "/huge" ? 4096 : 1, 'x'));
  });
  ExpectFault(
      Fetch({.url = server.Url("/huge?hunter2"), .max_reply_bytes = 10000}, clock_).status(),
      Fault::kFatal, "limit of 10000 bytes");
  ExpectFault(
      Fetch({.url = server.Url("/slow?hunter2"), .timeout = absl::Milliseconds(100)}, clock_)
          .status(),
      Fault::kNoAnswer, "did not answer within 100ms");
}

TEST_F(WebClientTest, AStopEndsTheWait) {
  const LoopbackServer server([&](const Request&, Response& out) {
    clock_.stop = true;
    Drip(out, "x");
  });
  ExpectFault(Fetch({.url = server.Url(), .timeout = absl::Hours(1)}, clock_).status(),
              Fault::kStop, "stop");
}

TEST_F(WebClientTest, FetchesATokenWithClientCredentials) {
  const LoopbackServer server([](const Request& in, Response& out) {
    EXPECT_EQ(in.get_header_value("Authorization"), "Basic aWQ6aHVudGVyMg==");
    EXPECT_EQ(in.body, "grant_type=client_credentials&scope=a%20b");
    out.body = R"({"access_token": "t", "expires_in": "90"})";
  });
  const auto token = FetchClientToken({server.Url(), "id", "hunter2", "a b"}, clock_);
  ASSERT_EQ(token.status(), absl::OkStatus());
  EXPECT_EQ(token->value, "t");
  EXPECT_EQ(token->lifetime, absl::Seconds(90));
}

TEST_F(WebClientTest, TellsARefusedClientFromAnOutage) {
  const auto fetch = [&](int status, const std::string& body) {
    const LoopbackServer server([&](const Request&, Response& out) {
      out.status = status;
      out.body = body;
    });
    return FetchClientToken({server.Url(), "id", "hunter2"}, clock_).status();
  };
  ExpectFault(fetch(401, R"({"error": "invalid_client", "error_description": "hunter2"})"),
              Fault::kFatal, "HTTP 401, invalid_client");
  ExpectFault(fetch(400, R"({"error": "hunter2"})"), Fault::kFatal, "HTTP 400)");
  ExpectFault(fetch(503, "hunter2"), Fault::kNoAnswer, "HTTP 503");
  ExpectFault(fetch(200, "<html>hunter2"), Fault::kNoAnswer, "not a JSON object");
  ExpectFault(fetch(200, std::string(30000, '[')), Fault::kNoAnswer, "not a JSON object");
  ExpectFault(fetch(200, R"({"access_token": "hunter2\u0001"})"), Fault::kNoAnswer, "no usable");
}

}  // namespace
}  // namespace walpost
