// Fake identities, and services on loopback. No test can reach a real one.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "tests/unit/config/config_files.h"
#include "tests/unit/net/loopback_server.h"
#include "walpost/base/fault.h"

namespace walpost {

class SecretsFixture : public ConfigFilesTest {
 protected:
  using Handler = httplib::Server::Handler;

  SecretsFixture() {
    std::vector<std::string> inherited;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      for (const char* prefix :
           {"AWS_", "AZURE_", "GCE_", "GOOGLE_", "IDENTITY_", "KUBERNETES_", "VAULT_"}) {
        const absl::string_view text = *entry;
        if (absl::StartsWith(text, prefix)) inherited.emplace_back(text.substr(0, text.find('=')));
      }
    }
    for (const std::string& name : inherited) unsetenv(name.c_str());
    Export("HOME", directory_);
    Export("AWS_ENDPOINT_URL", server_.Url());
    Export("AZURE_AUTHORITY_HOST", server_.Url());
    // The process's caches outlast a test, and a port may come again.
    static int64_t tests = 0;
    clock_.shift_seconds = 86'400 * ++tests;
  }

  // Replaces the server's behaviour, and lets what was cached of it expire.
  void Serve(Handler handler) {
    const std::lock_guard lock(mutex_);
    handler_ = std::move(handler);
    clock_.shift_seconds += 61;
  }
  void Answer(int status, const std::string& body) {
    Serve([=](const httplib::Request&, httplib::Response& out) {
      out.status = status;
      out.body = body;
    });
  }

  std::vector<httplib::Request> TakeRequests() {
    const std::lock_guard lock(mutex_);
    return std::exchange(requests_, {});
  }
  httplib::Request TakeOnlyRequest() {
    const std::vector<httplib::Request> requests = TakeRequests();
    EXPECT_EQ(requests.size(), 1U);
    return requests.empty() ? httplib::Request() : requests.front();
  }

  static void ExpectFault(const absl::Status& status, walpost::Fault fault,
                          const std::string& words) {
    EXPECT_EQ(Classify(status), fault) << status;
    EXPECT_THAT(status.ToString(), testing::HasSubstr(words));
    EXPECT_THAT(status.ToString(), testing::Not(testing::HasSubstr("hunter2")));
  }

  // `call` asks the server once, and must cope with whatever comes back.
  void ExpectBadRepliesHandled(const std::function<absl::Status()>& call) {
    for (const std::string& body :
         {std::string(), std::string("<html>hunter2"), std::string("[\"hunter2\"]"),
          std::string(R"({"data": "hunter2", "auth": 1})"), std::string(20'000, '[')}) {
      Answer(200, body);
      ExpectFault(call(), walpost::Fault::kNoAnswer, "reply");
    }
    Answer(200, std::string(5 << 20, ' '));
    ExpectFault(call(), walpost::Fault::kFatal, "larger than the limit");
    Answer(503, "hunter2");
    ExpectFault(call(), walpost::Fault::kNoAnswer, "HTTP 503");
    Answer(403, R"({"errors": ["hunter2"], "__type": "hunter2", "error": "hunter2"})");
    ExpectFault(call(), walpost::Fault::kFatal, "HTTP 403");
  }

  ShiftableClock clock_;

 private:
  std::mutex mutex_;
  Handler handler_ = [](const httplib::Request&, httplib::Response& out) { out.status = 404; };
  std::vector<httplib::Request> requests_;

 protected:
  const LoopbackServer server_{[this](const httplib::Request& in, httplib::Response& out) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(in);
    handler_(in, out);
  }};
};

}  // namespace walpost
