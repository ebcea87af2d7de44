// TimestampRouter: puts the record's timestamp into the name of its topic.
#include <string>

#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/conversion.h"

namespace walpost {
namespace {

struct TimeRouter {
  absl::Status Route(Record& record, Arena& arena) const {
    if (!record.timestamp_ms) {
      return TableFault(
          "the record has no timestamp, which only the outbox event router gives it; put this "
          "transform after that one, or give it a predicate");
    }
    TextWriter topic(arena);
    for (absl::string_view rest = topic_format; !rest.empty();) {
      if (absl::ConsumePrefix(&rest, "${topic}")) {
        topic.Append(record.topic);
      } else if (absl::ConsumePrefix(&rest, "${timestamp}")) {
        time_format.Append(*record.timestamp_ms, topic);
      } else {
        topic.Append(rest.front());
        rest.remove_prefix(1);
      }
    }
    record.topic = topic.text();
    return absl::OkStatus();
  }

  BoundStep operator()(const Shape& input) const {
    return MakeStep(input, [this](Record& record, Arena& arena) { return Route(record, arena); });
  }

  std::string topic_format;
  DateFormat time_format;
};

}  // namespace

absl::StatusOr<Transform> MakeTimestampRouter(const TransformConfig& config) {
  TimeRouter router = {.topic_format =
                           config.options.String("topic.format", "${topic}-${timestamp}")};
  ASSIGN_OR_RETURN(router.time_format,
                   ReadDateFormat(config.options, "timestamp.format", "yyyyMMdd"));
  return Transform{
      .bind = std::move(router),
      .usage = {.kind = Usage::Kind::kForwards, .uses_key = false, .keeps_topic = false}};
}

}  // namespace walpost
