#include "walpost/config/compatibility.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "walpost/base/status.h"

namespace walpost {

absl::Status ReadCompatibility(const Options& connector, Properties& worker) {
  ASSIGN_OR_RETURN(const std::string word,
                   connector.Word(kCompatibilityKey, "lossless", {"lossless", "debezium"}));
  worker[kCompatibilityKey] = word;
  return absl::OkStatus();
}

bool CopiesDebezium(const Options& options) {
  const auto found = options.Written().find(kCompatibilityKey);
  return found != options.Written().end() && absl::EqualsIgnoreCase(found->second, "debezium");
}

bool HasTransform(const Options& options, absl::string_view class_name) {
  return std::ranges::any_of(options.Written(), [&](const auto& entry) {
    const absl::string_view type = entry.second;
    return absl::StartsWith(entry.first, "transforms.") && absl::EndsWith(entry.first, ".type") &&
           (absl::EndsWithIgnoreCase(type, class_name) ||
            absl::EndsWithIgnoreCase(type.substr(0, type.find('$')), class_name));
  });
}

}  // namespace walpost
