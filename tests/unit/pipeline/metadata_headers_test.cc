#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/pipeline/pipeline_rig.h"

namespace walpost {
namespace {

constexpr char kParent[] = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

Settings WithMetadata(const char* headers_column, const char* trace_column) {
  Settings settings = RigSettings("transforms=o t.o.type=EventRouter");
  settings.outbox = {.headers_column = headers_column, .trace_column = trace_column};
  return settings;
}

Table MetadataTable() {
  return RigOutbox("jsonb", {RigColumn("headers", "text"), RigColumn("traceparent", "text")});
}

// The headers after the id, or the error.
std::string AddedHeaders(const char* headers, const std::string& trace,
                         const Settings& settings = WithMetadata("headers", "traceparent")) {
  const std::string shown =
      PipelineRig(settings, MetadataTable()).Insert({"1", "a", "k", "1", headers, trace.c_str()});
  const size_t start = shown.find("{id=1");
  return start == std::string::npos ? shown : shown.substr(start + 5, shown.size() - start - 6);
}

TEST(MetadataHeadersTest, AreOffUnlessTheConfigAsks) {
  EXPECT_EQ(AddedHeaders(R"({"a": "b"})", kParent, WithMetadata("", "")), "");
}

TEST(MetadataHeadersTest, SpreadMembersAsText) {
  EXPECT_EQ(AddedHeaders(R"({"a\u00e9": "x\"y", "n": 1.50, "o": {"p": [1, null]}, "z": null})", ""),
            ",a\xc3\xa9=x\"y,n=1.50,o={\"p\":[1,null]}");
  for (const char* none : {static_cast<const char*>(nullptr), "{}", "null", ""})
    EXPECT_EQ(AddedHeaders(none, ""), "");
}

TEST(MetadataHeadersTest, CannotForgeTheIdTheReplayMarkOrTheTrace) {
  EXPECT_EQ(
      AddedHeaders(R"({"id": "2", "walpost.replay": "x", "traceparent": "y", "id\u0000": "2"})",
                   kParent),
      absl::StrCat(",traceparent=", kParent));
}

TEST(MetadataHeadersTest, AnythingButAnObjectIsABadEventThatQuotesNothing) {
  for (const char* bad : {"[\"secret\"]", "\"secret\"", "{secret"}) {
    EXPECT_THAT(AddedHeaders(bad, ""), testing::AllOf(testing::HasSubstr("not a JSON object"),
                                                      testing::Not(testing::HasSubstr("secret"))));
  }
}

TEST(MetadataHeadersTest, ReadTraceContextBareOrAsJavaProperties) {
  EXPECT_EQ(AddedHeaders("{}", absl::StrCat(" ", kParent, "\n")),
            absl::StrCat(",traceparent=", kParent));
  EXPECT_EQ(
      AddedHeaders("{}", absl::StrCat("#date\r\nbaggage=k\\=v\r\ntraceparent=", kParent, "\r\n")),
      absl::StrCat(",traceparent=", kParent, ",baggage=k=v"));
}

TEST(MetadataHeadersTest, LeaveOutTraceContextThatIsNotValid) {
  for (const char* bad : {"garbage\\u12", "00-00000000000000000000000000000000-00f067aa0ba902b7-01",
                          "00-4BF92F3577B34DA6A3CE929D0E0E4736-00f067aa0ba902b7-01",
                          "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01-more",
                          "ff-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}) {
    EXPECT_EQ(AddedHeaders("{}", bad), "") << bad;
  }
}

TEST(MetadataHeadersTest, AMisspeltColumnFailsTheTable) {
  const PipelineRig rig(WithMetadata("header", ""), MetadataTable());
  EXPECT_THAT(std::string(rig.pipeline->CheckTable(MetadataTable()).message()),
              testing::HasSubstr("`walpost.headers.column` names the column 'header'"));
}

}  // namespace
}  // namespace walpost
