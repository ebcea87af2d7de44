#include "walpost/otlp/export_settings.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

constexpr char kEndpoint[] = "OTEL_EXPORTER_OTLP_ENDPOINT";
constexpr char kOwnEndpoint[] = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";
constexpr char kProtocol[] = "OTEL_EXPORTER_OTLP_PROTOCOL";

ExportSettings SettingsOf(Properties variables) {
  variables.emplace("OTEL_TRACES_EXPORTER", "otlp");
  return ReadExportSettings(variables).value().value_or(ExportSettings());
}

TEST(ExportSettingsTest, ExportIsOffUnlessAskedFor) {
  for (const Properties& variables :
       {Properties(), Properties{{"OTEL_SERVICE_NAME", "a"}, {kProtocol, "rubbish"}},
        Properties{{kEndpoint, " "}},
        Properties{{kEndpoint, "http://a"}, {"OTEL_TRACES_EXPORTER", "none"}},
        Properties{{"OTEL_TRACES_EXPORTER", "zipkin"}, {"OTEL_SDK_DISABLED", "TRUE"}}}) {
    EXPECT_FALSE(ReadExportSettings(variables).value().has_value());
  }
  EXPECT_TRUE(ReadExportSettings({{kEndpoint, "http://a"}}).value().has_value());
  EXPECT_TRUE(ReadExportSettings({{kOwnEndpoint, "http://a"}}).value().has_value());
}

TEST(ExportSettingsTest, OnlyTheCommonEndpointGetsAPath) {
  EXPECT_EQ(SettingsOf({}).url, "http://localhost:4318/v1/traces");
  EXPECT_EQ(SettingsOf({{kEndpoint, "https://a/otlp/"}}).url, "https://a/otlp/v1/traces");
  EXPECT_EQ(SettingsOf({{kEndpoint, "http://a"}, {kOwnEndpoint, "http://b/c?d"}}).url,
            "http://b/c?d");
}

TEST(ExportSettingsTest, AGrpcEndpointNeedsNoScheme) {
  EXPECT_EQ(SettingsOf({{kProtocol, "grpc"}}).origin, "http://localhost:4317");
  EXPECT_EQ(SettingsOf({{kProtocol, "grpc"}, {kEndpoint, "a:1"}}).origin, "https://a:1");
  EXPECT_EQ(
      SettingsOf({{kProtocol, "grpc"}, {kEndpoint, "a:1"}, {"OTEL_EXPORTER_OTLP_INSECURE", "true"}})
          .origin,
      "http://a:1");
}

TEST(ExportSettingsTest, ListsAreDecoded) {
  const ExportSettings settings =
      SettingsOf({{"OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20a+b==, x = %2C,"},
                  {"OTEL_RESOURCE_ATTRIBUTES", "service.name=a,team=b%20c"}});
  EXPECT_THAT(settings.headers, ElementsAre(Pair("Authorization", "Basic a+b=="), Pair("x", ",")));
  EXPECT_THAT(settings.resource,
              testing::IsSupersetOf({Pair("service.name", "a"), Pair("team", "b c")}));
  EXPECT_EQ(SettingsOf({{"OTEL_RESOURCE_ATTRIBUTES", "service.name=a"}, {"OTEL_SERVICE_NAME", "b"}})
                .resource["service.name"],
            "b");
}

TEST(ExportSettingsTest, SamplersDecideAsTheirNamesSay) {
  // For a sampled parent, an unsampled one, and none with a low and a high id.
  const auto decisions = [](const char* name) {
    const Sampler sampler =
        SettingsOf({{"OTEL_TRACES_SAMPLER", name}, {"OTEL_TRACES_SAMPLER_ARG", "0.5"}}).sampler;
    const TraceId low = {1, ~uint64_t{0}};
    const TraceId high = {1, uint64_t{1} << 63};
    return absl::StrCat(sampler.Samples(high, true), sampler.Samples(low, false),
                        sampler.Samples(low, {}), sampler.Samples(high, {}));
  };
  EXPECT_EQ(decisions(""), "1011");
  EXPECT_EQ(decisions("parentbased_always_off"), "1000");
  EXPECT_EQ(decisions("parentbased_traceidratio"), "1010");
  EXPECT_EQ(decisions("always_on"), "1111");
  EXPECT_EQ(decisions("always_off"), "0000");
  EXPECT_EQ(decisions("traceidratio"), "0110");
}

TEST(ExportSettingsTest, ARefusalNamesItsVariableAndNoSecret) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"OTEL_TRACES_EXPORTER", "zipkin", "has no zipkin"},
      {kProtocol, "http/json", "has no http/json"},
      {"OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", "zstd", "has no zstd"},
      {"OTEL_TRACES_SAMPLER", "jaeger_remote", "has no jaeger_remote"},
      {"OTEL_TRACES_SAMPLER_ARG", "nan", "from 0 to 1"},
      {"OTEL_PROPAGATORS", "b3", "tracecontext"},
      {kEndpoint, "ftp://me:hunter2@a", "http://"},
      {kEndpoint, "https://hunter2/hunter2@a", "percent-escape"},
      {kEndpoint, "http://a?key=hunter2", "no query"},
      {"OTEL_EXPORTER_OTLP_HEADERS", "a=b,hunter2", "entry 2"},
      {"OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Basic hunter2==", "entry 1"},
      {"OTEL_EXPORTER_OTLP_HEADERS", "hunter2=a%0D%0AHost: b", "entry 1"},
      {"OTEL_EXPORTER_OTLP_HEADERS", "Content-Length=1", "remove it"},
      {"OTEL_EXPORTER_OTLP_CERTIFICATE", "-----BEGIN hunter2", "path of a PEM file"},
      {"OTEL_EXPORTER_OTLP_CLIENT_KEY", "hunter2", "together with"},
      {"OTEL_EXPORTER_OTLP_TIMEOUT", "10s", "whole number"},
      {"OTEL_BSP_MAX_QUEUE_SIZE", "0", "from 1"},
      {"OTEL_RESOURCE_ATTRIBUTES", "hunter2", "NAME=VALUE"}};
  for (const auto& [variable, value, advice] : cases) {
    Properties variables = {{kEndpoint, "http://a"}, {"OTEL_TRACES_SAMPLER", "traceidratio"}};
    variables[variable] = value;
    const absl::Status status = ReadExportSettings(variables).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << variable;
    EXPECT_THAT(std::string(status.message()),
                testing::AllOf(HasSubstr(variable), HasSubstr(advice), Not(HasSubstr("hunter2"))));
  }
}

TEST(ExportSettingsTest, TheLogShowsOnlyTheCollectorsOrigin) {
  EXPECT_EQ(SettingsOf({{kOwnEndpoint, "https://me:hunter2@a:1/hunter2?hunter2"}}).Describe(),
            "spans go to https://a:1 by OTLP over HTTP");
}

}  // namespace
}  // namespace walpost
