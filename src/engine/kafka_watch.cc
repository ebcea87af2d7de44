#include "walpost/engine/kafka_watch.h"

#include "walpost/base/log.h"

namespace walpost {
namespace {

constexpr absl::Duration kKafkaLookInterval = absl::Seconds(15);
constexpr absl::Duration kKafkaLookAfterFailure = absl::Seconds(1);

}  // namespace

void KafkaWatch::Look(absl::FunctionRef<absl::Status()> call) {
  const absl::Time start = clock_.Now();
  if (start < next_look_) return;
  const absl::Status outcome = call();
  if (clock_.stop_requested()) return;
  if (outcome.ok()) {
    if (!failure_.ok()) {
      LogInfo("Kafka answers again");
      status_.EndStall();
    }
    return Reset();
  }
  if (failure_.ok()) {
    failing_since_ = start;
    LogWarning(outcome.message());
  }
  failure_ = outcome;
  next_look_ = clock_.Now() + kKafkaLookAfterFailure;
  Report();
}

void KafkaWatch::Reset() {
  failure_ = absl::OkStatus();
  next_look_ = clock_.Now() + kKafkaLookInterval;
}

void KafkaWatch::Report() const {
  if (!failure_.ok()) status_.Stall(failing_since_, std::string(failure_.message()));
}

}  // namespace walpost
