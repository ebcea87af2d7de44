#include "walpost/config/event_hubs.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// Azure's load balancer drops a connection that is idle for 240 s, and tells neither end.
constexpr absl::Duration kLongestIdle = absl::Seconds(180);
// A namespace that throttles holds a request for up to 20 s.
constexpr absl::Duration kShortestRequestTimeout = absl::Seconds(30);
constexpr absl::Duration kUsualRequestTimeout = absl::Seconds(60);
// It closes a connection that sends a request of more than about 1 MiB.
constexpr int64_t kUsualRequestBytes = 1'000'000;

absl::Status CheckHubName(const Options& options, absl::string_view key, absl::string_view name) {
  if (!name.empty() && absl::ascii_isalnum(name.front()) && absl::ascii_isalnum(name.back()))
    return absl::OkStatus();
  return options.Invalid(
      key, absl::StrCat("Event Hubs allows no topic called ", name,
                        "; set a name that starts and ends with a letter or a digit"));
}

absl::Status NameOwnHub(const Options& options, absl::string_view key, std::string& topic) {
  if (options.String(key, "").empty()) topic = std::string(absl::StripPrefix(topic, "__"));
  return CheckHubName(options, key, topic);
}

absl::Status CheckHeartbeatHub(const Settings& settings) {
  if (settings.heartbeat_interval == absl::ZeroDuration()) return absl::OkStatus();
  const Options topic = settings.options.Scope("topic.heartbeat.");
  if (const std::string name = topic.String("name", ""); !name.empty())
    return CheckHubName(topic, "name", name);
  return CheckHubName(
      topic, "prefix",
      absl::StrCat(topic.String("prefix", "__debezium-heartbeat"), ".", settings.topic_prefix));
}

}  // namespace

std::string EventHubsHost(absl::string_view bootstrap_servers) {
  std::string host =
      absl::AsciiStrToLower(bootstrap_servers.substr(0, bootstrap_servers.find_first_of(":,")));
  for (const char* suffix : {".servicebus.windows.net", ".servicebus.usgovcloudapi.net",
                             ".servicebus.chinacloudapi.cn"}) {
    if (absl::EndsWith(host, suffix)) return host;
  }
  return "";
}

absl::Status FitToEventHubs(Settings& settings) {
  KafkaSettings& kafka = settings.kafka;
  if (EventHubsHost(Options(kafka.client).String("bootstrap.servers", "")).empty())
    return absl::OkStatus();
  const Options& options = settings.options;
  const Options producer = options.Scope("producer.override.");
  RETURN_IF_ERROR(Annotate(producer.Word("compression.type", "", {"none", "gzip"}).status(),
                           "Event Hubs has no other compression"));
  kafka.request_timeout = producer.Find("request.timeout.ms")
                              ? std::max(kafka.request_timeout, kShortestRequestTimeout)
                              : kUsualRequestTimeout;
  if (kafka.connection_max_idle == absl::ZeroDuration() || kafka.connection_max_idle > kLongestIdle)
    kafka.connection_max_idle = kLongestIdle;
  kafka.metadata_max_age = std::min(kafka.metadata_max_age, kLongestIdle);
  if (!producer.Find("max.request.size")) kafka.max_request_bytes = kUsualRequestBytes;
  RETURN_IF_ERROR(NameOwnHub(options, "walpost.position.topic", kafka.position_topic));
  RETURN_IF_ERROR(
      NameOwnHub(options, "errors.deadletterqueue.topic.name", settings.dead_letters.topic));
  return CheckHeartbeatHub(settings);
}

}  // namespace walpost
