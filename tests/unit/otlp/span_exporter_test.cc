#include "walpost/otlp/span_exporter.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>

#include "tests/unit/net/loopback_server.h"
#include "walpost/base/log.h"
#include "walpost/otlp/trace_messages.h"

namespace walpost {
namespace {

using testing::ElementsAre;

class SpanExporterTest : public testing::Test {
 protected:
  SpanExporterTest() { SetLogLevel(LogLevel::kOff); }

  std::unique_ptr<SpanExporter> ExportTo(const LoopbackServer& server, Properties variables = {}) {
    variables.emplace("OTEL_EXPORTER_OTLP_ENDPOINT", server.Url());
    variables.emplace("OTEL_BSP_SCHEDULE_DELAY", "3600000");
    variables.emplace("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "3");
    return std::make_unique<SpanExporter>(
        ReadExportSettings(variables).value().value_or(ExportSettings()), clock_);
  }

  static void OfferSpans(SpanExporter& exporter, int count, absl::string_view name = "a") {
    for (int i = 0; i < count; ++i) exporter.Offer({.context = {{1, 2}, 3}, .name = name});
  }

  // Exported, and then dropped for each reason.
  static std::vector<int64_t> Settled(const SpanExporter& exporter) {
    while (exporter.counts().queued > 0) absl::SleepFor(absl::Milliseconds(1));
    const SpanExporter::Counts counts = exporter.counts();
    return {counts.exported, counts.dropped[0], counts.dropped[1], counts.dropped[2]};
  }

  std::vector<int64_t> FateAfter(int status, const std::string& body, const char* type) {
    const LoopbackServer server([&](const httplib::Request&, httplib::Response& reply) {
      reply.status = status;
      reply.set_content(body, type);
    });
    const auto exporter = ExportTo(server);
    OfferSpans(*exporter, 3);
    return Settled(*exporter);
  }

  ShiftableClock clock_;
};

TEST_F(SpanExporterTest, TheReplyDecidesWhatIsCounted) {
  constexpr char kProtobuf[] = "application/x-protobuf";
  EXPECT_THAT(FateAfter(200, "", kProtobuf), ElementsAre(3, 0, 0, 0));
  EXPECT_THAT(FateAfter(200, "{}", "application/json"), ElementsAre(3, 0, 0, 0));
  EXPECT_THAT(FateAfter(200, "\x0a\x02\x08\x02", kProtobuf), ElementsAre(1, 0, 0, 2));
  EXPECT_THAT(FateAfter(200, "\x0a\x02\x08\x7f", kProtobuf), ElementsAre(0, 0, 0, 3));
  EXPECT_THAT(FateAfter(200, "<html>", "text/html"), ElementsAre(0, 0, 0, 3));
  EXPECT_THAT(FateAfter(200, std::string(1 << 20, 'x'), kProtobuf), ElementsAre(0, 0, 0, 3));
  EXPECT_THAT(FateAfter(401, "", kProtobuf), ElementsAre(0, 0, 0, 3));
  EXPECT_THAT(FateAfter(500, "", kProtobuf), ElementsAre(0, 0, 0, 3));
}

TEST_F(SpanExporterTest, ABusyCollectorGetsTheBatchAgainOnTheSameConnection) {
  std::vector<std::pair<int, std::string>> calls;
  const LoopbackServer server([&](const httplib::Request& request, httplib::Response& reply) {
    calls.emplace_back(request.remote_port, request.body);
    reply.status = calls.size() == 1 ? 429 : 200;
  });
  const auto exporter = ExportTo(server);
  OfferSpans(*exporter, 3);
  EXPECT_THAT(Settled(*exporter), ElementsAre(3, 0, 0, 0));
  ASSERT_EQ(calls.size(), 2U);
  EXPECT_EQ(calls[0], calls[1]);
}

TEST_F(SpanExporterTest, NoRetryAfterOutlastsTheBatch) {
  std::atomic<int> calls = 0;
  const LoopbackServer server([&](const httplib::Request&, httplib::Response& reply) {
    ++calls;
    reply.status = 503;
    reply.set_header("Retry-After", "4000000000");
  });
  const auto exporter = ExportTo(server, {{"OTEL_BSP_EXPORT_TIMEOUT", "500"}});
  OfferSpans(*exporter, 3);
  EXPECT_THAT(Settled(*exporter), ElementsAre(0, 0, 3, 0));
  EXPECT_LE(calls, 1);
}

TEST_F(SpanExporterTest, ACollectorThatHangsCostsBoundedBytesAndNoWait) {
  constexpr int kSpans = 10'000;
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  const LoopbackServer server(
      [&](const httplib::Request&, httplib::Response&) { released.wait(); });
  const auto exporter = ExportTo(server, {{"OTEL_BSP_MAX_QUEUE_SIZE", "1000000000"},
                                          {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "100"},
                                          {"OTEL_BSP_SCHEDULE_DELAY", "0"}});
  OfferSpans(*exporter, kSpans, std::string(5000, 'x'));
  const int64_t queued = exporter->counts().queued;
  EXPECT_FALSE(exporter->HasRoom());
  EXPECT_LT(queued * kLongestSpanTextBytes, SpanExporter::kQueueBytes);
  release.set_value();
  EXPECT_THAT(Settled(*exporter), ElementsAre(queued, kSpans - queued, 0, 0));
  EXPECT_TRUE(exporter->HasRoom());
}

TEST_F(SpanExporterTest, AQueueTooSmallForABatchIsStillSent) {
  const LoopbackServer server([](const httplib::Request&, httplib::Response&) {});
  const auto exporter =
      ExportTo(server, {{"OTEL_BSP_MAX_QUEUE_SIZE", "8"}, {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "8"}});
  OfferSpans(*exporter, 6);
  EXPECT_THAT(Settled(*exporter), ElementsAre(6, 0, 0, 0));
}

TEST_F(SpanExporterTest, WhatIsQueuedGoesOutAfterAStopRequest) {
  std::atomic<int> calls = 0;
  const LoopbackServer server([&](const httplib::Request&, httplib::Response&) { ++calls; });
  clock_.stop = true;
  OfferSpans(*ExportTo(server), 4);
  EXPECT_EQ(calls, 2);
}

TEST(TraceMessagesTest, NoResponseIsReadPastItsEnd) {
  const std::string response("\x15\0\0\0\0\x0a\x06\x08\xac\x02\x12\x01x", 13);
  EXPECT_EQ(RejectedSpans(response), 300);
  for (size_t size = 6; size < response.size(); ++size)
    EXPECT_EQ(RejectedSpans(response.substr(0, size)), std::nullopt) << size;
  EXPECT_EQ(RejectedSpans("\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), std::nullopt);
  EXPECT_EQ(RejectedSpans("\x0a\x0b\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), 0);
}

}  // namespace
}  // namespace walpost
