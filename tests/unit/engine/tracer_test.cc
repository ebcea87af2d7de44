#include "walpost/engine/tracer.h"

#include <map>

#include "tests/unit/engine/engine_fixture.h"

namespace walpost {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr char kSampledParent[] = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
constexpr char kUnsampledParent[] = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00";

// Keeps what it is offered.
class ListedSpans : public SpanSink {
 public:
  struct Kept {
    TraceParent context;
    uint64_t parent;
    std::string trace_state;
    int64_t start_us;
    int64_t end_us;
  };

  Sampler sampler() const override { return chosen_sampler; }
  uint64_t RandomSeed() override { return ++seed_; }
  bool HasRoom() const override { return has_room; }
  void Offer(const Span& span) override {
    names.push_back(absl::StrCat(span.name, span.error.empty() ? "" : " failed: ", span.error));
    kept.push_back(
        {span.context, span.parent, std::string(span.trace_state), span.start_us, span.end_us});
  }
  void CountDropped(int64_t spans) override { dropped += spans; }

  Sampler chosen_sampler;
  bool has_room = true;
  std::vector<std::string> names;
  std::vector<Kept> kept;
  int64_t dropped = 0;

 private:
  uint64_t seed_ = 0;
};

class TracerTest : public EngineFixture {
 protected:
  static constexpr char kWrite[] = "db-log-write";
  static constexpr char kRead[] = "debezium-read";
  static constexpr char kSend[] = "send outbox.event.order";

  TracerTest() {
    Configure("");
    table = RigOutbox("text", {RigColumn("context", "text")});
    more_cells = {kSampledParent};
    span_sink = &spans;
    clock.Sleep(absl::Milliseconds(6));  // The rows commit at 4 ms, and are read at 5.
  }

  void Configure(absl::string_view keys) {
    settings = RigSettings(
        absl::StrCat("transforms=o t.o.type=EventRouter value.converter=StringConverter "
                     "t.o.tracing.span.context.field=context ",
                     keys));
    settings.dead_letters.topic = ScriptedKafka::kDeadLetterTopic;
  }

  ListedSpans spans;
};

TEST_F(TracerTest, SpansLeadFromTheRequestToTheRecord) {
  kafka.silent_until = absl::Seconds(1);
  ASSERT_TRUE(Relay({"a"}).ok());
  ASSERT_THAT(spans.names, ElementsAre(kWrite, kRead, kSend));
  uint64_t parent = 0x00f067aa0ba902b7;
  int64_t time_us = 4000;
  for (const ListedSpans::Kept& span : spans.kept) {
    EXPECT_EQ(span.context.trace, (TraceId{0x4bf92f3577b34da6, 0xa3ce929d0e0e4736}));
    EXPECT_EQ(span.parent, std::exchange(parent, span.context.span));
    EXPECT_EQ(span.start_us, std::exchange(time_us, span.end_us));
    EXPECT_LT(span.start_us, span.end_us);
  }
  EXPECT_GE(time_us, 1'000'000);
  EXPECT_THAT(kafka.TraceParents(),
              ElementsAre(absl::StrCat("00-4bf92f3577b34da6a3ce929d0e0e4736-",
                                       absl::Hex(parent, absl::kZeroPad16), "-01")));
}

TEST_F(TracerTest, WithExportOffTheRowsContextIsPassedOn) {
  span_sink = nullptr;
  ASSERT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(kafka.TraceParents(), ElementsAre(kSampledParent));
}

TEST_F(TracerTest, OnlySampledContextIsTraced) {
  more_cells = {kUnsampledParent, nullptr, "rubbish"};
  ASSERT_TRUE(Relay({"a", "b", "c"}).ok());
  EXPECT_THAT(spans.names, IsEmpty());
  EXPECT_THAT(kafka.TraceParents(), ElementsAre(kUnsampledParent, "", ""));
}

TEST_F(TracerTest, ASnapshotsRowIsNotTraced) {
  operation = Operation::kRead;
  ASSERT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(spans.names, IsEmpty());
  EXPECT_THAT(kafka.TraceParents(), ElementsAre(kSampledParent));
}

TEST_F(TracerTest, ASamplerThatIgnoresTheParentDecidesAlone) {
  spans.chosen_sampler.follows_parent = false;
  more_cells = {kUnsampledParent};
  ASSERT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(spans.names, SizeIs(3));
  EXPECT_THAT(kafka.TraceParents(), ElementsAre(testing::EndsWith("-01")));
}

TEST_F(TracerTest, OnRequestARowWithoutContextStartsATrace) {
  Configure("t.o.tracing.with.context.field.only=false t.o.tracing.operation.name=relay");
  more_cells = {nullptr, kUnsampledParent};
  ASSERT_TRUE(Relay({"a", "b"}).ok());
  ASSERT_THAT(spans.names, ElementsAre(kWrite, "relay", kSend));
  EXPECT_EQ(spans.kept[0].parent, 0U);
  EXPECT_EQ(TraceParent::Parse(kafka.TraceParents()[0]).value_or(TraceParent()).span,
            spans.kept[2].context.span);
  EXPECT_EQ(kafka.TraceParents()[1], kUnsampledParent);
}

TEST_F(TracerTest, TheRatioAppliesToTracesThatStartHere) {
  Configure("t.o.tracing.with.context.field.only=false");
  more_cells = {nullptr};
  spans.chosen_sampler.ratio = 0.25;
  ASSERT_TRUE(Relay(std::vector<const char*>(1000, "a")).ok());
  EXPECT_NEAR(std::ssize(spans.names), 3 * 250, 3 * 50);
}

TEST_F(TracerTest, ARecordWithNoRoomForTheHeaderGoesWithoutIt) {
  Configure("t.o.tracing.with.context.field.only=false");
  more_cells = {nullptr};
  kafka.most_headers = 1;
  ASSERT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(kafka.Delivered(), ElementsAre("a"));
  EXPECT_THAT(kafka.TraceParents(), ElementsAre(""));
}

TEST_F(TracerTest, AHoldLengthensTheReadAndLeavesNoOtherSpan) {
  kafka.topic_fault_until = absl::Seconds(30);
  ASSERT_TRUE(Relay({"a"}).ok());
  ASSERT_THAT(spans.names, ElementsAre(kWrite, kRead, kSend));
  EXPECT_GE(spans.kept[1].end_us, 30'000'000);
}

TEST_F(TracerTest, AnEventThatTheBrokerKeepsRefusingLeavesNoSpan) {
  ASSERT_TRUE(Relay({"doubtful refused"}).ok());
  EXPECT_THAT(spans.names, IsEmpty());
}

TEST_F(TracerTest, ADeadLetterEndsTheTraceWithAnError) {
  settings.dead_letters.tolerate_errors = true;
  ASSERT_TRUE(Relay({"large"}).ok());
  EXPECT_THAT(spans.names, ElementsAre(kWrite, "debezium-read failed: dead_letter"));
}

TEST_F(TracerTest, SoDoesThatOfAnEventWhichYieldsNoRecord) {
  Configure("t.o.route.by.field=payload");
  settings.dead_letters.tolerate_errors = true;
  ASSERT_TRUE(Relay({nullptr}).ok());
  ASSERT_THAT(spans.names, ElementsAre(kWrite, "debezium-read failed: dead_letter"));
  EXPECT_EQ(spans.kept[0].parent, 0x00f067aa0ba902b7U);
}

TEST_F(TracerTest, ARecordThatIsSentAgainShowsBothAttempts) {
  more_cells = {kSampledParent, nullptr};
  ASSERT_TRUE(Relay({"a", "refused"}).ok());
  EXPECT_THAT(spans.names, ElementsAre(kWrite, kRead, absl::StrCat(kSend, " failed: unconfirmed"),
                                       kWrite, kRead, kSend));
}

TEST_F(TracerTest, UnderExactlyOnceASendSucceedsWithItsTransaction) {
  transactions = Transactions::kUsed;
  kafka.commit_outcome = absl::PermissionDeniedError("fenced");
  ASSERT_FALSE(Relay({"a"}).ok());
  kafka.commit_outcome = absl::OkStatus();
  ASSERT_TRUE(Relay({"a"}).ok());
  EXPECT_THAT(spans.names, ElementsAre(kWrite, kRead, absl::StrCat(kSend, " failed: unconfirmed"),
                                       kWrite, kRead, kSend));
}

TEST_F(TracerTest, WithNoRoomTheConsumerStaysTheRequestsChild) {
  spans.has_room = false;
  ASSERT_TRUE(Relay({"a", "b"}).ok());
  EXPECT_THAT(spans.names, IsEmpty());
  EXPECT_EQ(spans.dropped, 6);
  EXPECT_THAT(kafka.TraceParents(), Each(kSampledParent));
}

TEST_F(TracerTest, TheSpansOfAnOpenTransactionAreBounded) {
  constexpr int kEvents = 4000;
  const std::string context =
      absl::StrCat("traceparent=", kSampledParent, "\ntracestate=a=", std::string(500, 'b'));
  more_cells = {context.c_str()};
  transactions = Transactions::kUsed;
  ASSERT_TRUE(Relay(std::vector<const char*>(kEvents, "a")).ok());
  EXPECT_THAT(kafka.Delivered(), SizeIs(kEvents));
  EXPECT_LT(spans.names.size() / 3, Tracer::kBudgetBytes / 500);
  EXPECT_EQ(std::ssize(spans.names) + spans.dropped, 3 * kEvents);
}

TEST_F(TracerTest, OnlyValidTraceStateIsExported) {
  const auto with_state = [](absl::string_view state) {
    return absl::StrCat("traceparent=", kSampledParent, "\ntracestate=", state);
  };
  const std::string texts[] = {with_state("ot=th:8, a=b"), with_state(R"({"card":"4111"})"),
                               with_state("a=" + std::string(600, 'b'))};
  more_cells = {texts[0].c_str(), texts[1].c_str(), texts[2].c_str()};
  ASSERT_TRUE(Relay({"a", "b", "c"}).ok());
  std::map<std::string, int> states;
  for (const ListedSpans::Kept& span : spans.kept) ++states[span.trace_state];
  EXPECT_THAT(states, ElementsAre(testing::Pair("", 6), testing::Pair("ot=th:8, a=b", 3)));
}

TEST_F(TracerTest, AServersClockThatIsAheadMakesNoSpanRunBackwards) {
  clock.Sleep(absl::Milliseconds(-5));
  ASSERT_TRUE(Relay({"a"}).ok());
  ASSERT_THAT(spans.kept, SizeIs(3));
  for (const ListedSpans::Kept& span : spans.kept) EXPECT_LE(span.start_us, span.end_us);
}

}  // namespace
}  // namespace walpost
