#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/config/settings.h"
#include "walpost/ports/signal_channel.h"

namespace walpost {

// Debezium's file channel: one signal a line, in a file that is emptied once they have taken
// effect.
class SignalFile : public SignalChannel {
 public:
  static constexpr size_t kMaxBytes = 1 << 20;

  SignalFile(const SignalSettings& settings, const Clock& clock)
      : settings_(settings), clock_(clock) {}

  absl::Status Probe() override;
  void Open(int64_t offset) override;
  void Close() override {}
  Batch Take() override;
  bool HasMessage() override;
  void Release() override;

 private:
  struct Contents {
    friend bool operator==(const Contents&, const Contents&) = default;

    std::string text;
    int64_t written_ns = 0;
  };

  absl::Status Look(Batch* batch);
  void TakeLines(bool unchanged, Batch& batch);
  void Report(const absl::Status& status);

  const SignalSettings& settings_;
  const Clock& clock_;
  absl::Time next_look_ = absl::InfinitePast();
  Contents seen_;
  size_t taken_bytes_ = 0;     // Of `seen_`.
  size_t released_bytes_ = 0;  // Of those that were taken.
  absl::Status reported_;
};

}  // namespace walpost
