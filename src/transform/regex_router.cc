// RegexRouter: renames topics.
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/topic_rewriter.h"

namespace walpost {

absl::StatusOr<Transform> MakeRegexRouter(const TransformConfig& config) {
  ASSIGN_OR_RETURN(Replacement replacement,
                   ReadReplacement(config.options, {"regex"}, {"replacement"}));
  const auto rewriter = std::make_shared<TopicRewriter>(std::move(replacement));
  const auto bind = [rewriter](const Shape& input) {
    return MakeStep(input, [rewriter](Record& record, Arena& arena) {
      return rewriter->Rewrite(record.topic, arena);
    });
  };
  return Transform{
      .bind = bind,
      .usage = {.kind = Usage::Kind::kForwards, .uses_key = false, .keeps_topic = false}};
}

}  // namespace walpost
