#include "walpost/worker/validation.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"
#include "walpost/ops/checks.h"

namespace walpost {
namespace {

// The worker's own brokers being down is no fault of a config.
bool ChoosesKafkaLogin(const Properties& posted) {
  return absl::c_any_of(posted, [](const auto& entry) {
    return absl::c_any_of(std::array{"bootstrap.", "security.", "ssl.", "sasl."}, [&](auto family) {
      return absl::StartsWith(entry.first, absl::StrCat("producer.override.", family));
    });
  });
}

}  // namespace

std::vector<std::string> FindPostedFaults(const ConfigSources& sources, bool ask_brokers,
                                          const Clock& clock) {
  const absl::StatusOr<ConfigReview> review = ReviewConfig(sources, clock);
  if (!review.ok()) return {std::string(review.status().message())};
  std::vector<std::string> faults = review->faults;
  if (review->connector == nullptr) return faults;
  Connector& connector = *review->connector;
  const auto add = [&](absl::string_view key, const absl::Status& status) {
    if (!status.ok()) faults.push_back(review->Redact(Annotate(status, key).message()));
  };
  if (connector.source != nullptr)
    add("`database.hostname`", NameMissingKey(connector.settings, connector.Probe()));
  if (connector.sink != nullptr && ask_brokers &&
      ChoosesKafkaLogin(sources.posted.value_or(Properties()))) {
    add("`producer.override.bootstrap.servers`", ProbeBrokers(connector));
  }
  return faults;
}

std::string JoinFaults(const std::vector<std::string>& faults) {
  if (faults.size() == 1) return faults.front();
  return absl::StrCat("The config has ", faults.size(), " faults:\n", absl::StrJoin(faults, "\n"));
}

}  // namespace walpost
