#include "walpost/transform/topic_rewriter.h"

#include "walpost/base/status.h"

namespace walpost {
namespace {

absl::StatusOr<std::string> ReadTextOption(const Options& options, TextOption option) {
  if (option.fallback.empty()) return options.Required(option.key);
  return options.String(option.key, option.fallback);
}

}  // namespace

absl::StatusOr<Regex> ReadRegex(const Options& options, TextOption pattern) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextOption(options, pattern));
  absl::StatusOr<Regex> regex = Regex::Compile(text);
  if (!regex.ok()) return options.Invalid(pattern.key, regex.status().message());
  return regex;
}

absl::StatusOr<Replacement> ReadReplacement(const Options& options, TextOption pattern,
                                            TextOption replacement) {
  ASSIGN_OR_RETURN(Regex regex, ReadRegex(options, pattern));
  // An empty replacement is a way to strip a prefix.
  if (replacement.fallback.empty() && !options.Find(replacement.key)) {
    return options.Required(replacement.key).status();
  }
  absl::StatusOr<Replacement> compiled =
      Replacement::Compile(std::move(regex), options.String(replacement.key, replacement.fallback));
  if (!compiled.ok()) return options.Invalid(replacement.key, compiled.status().message());
  return compiled;
}

absl::Status TopicRewriter::Rewrite(absl::string_view& topic, Arena& arena) {
  const std::string* rewritten = topics_.Find(topic);
  if (rewritten == nullptr) [[unlikely]] {
    ASSIGN_OR_RETURN(const std::string fresh, replacement_.Rewrite(topic));
    rewritten = topics_.Add(topic, fresh, fresh.size());
  }
  topic = arena.Copy(*rewritten);
  return absl::OkStatus();
}

}  // namespace walpost
