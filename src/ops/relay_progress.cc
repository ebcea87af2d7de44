#include "walpost/ops/relay_progress.h"

#include "absl/strings/str_cat.h"
#include "walpost/feed/recover.h"

namespace walpost {

RelayProgress RelayProgress::OfSlot(const SentRowsPredicate& acknowledged,
                                    const StartupState& state) {
  using enum SentRowsPredicate::Kind;
  const std::optional<Gap> gap = OpenGap(state);
  if (gap && gap->kind != Gap::Kind::kTakeover)
    return {{kAll}, absl::StrCat("there is a gap: ", gap->cause)};
  RelayProgress progress = {.sent = acknowledged, .has_relay = state.slot || state.position.polled};
  if (state.position.unsent_until_us != 0)
    progress.unsent_until_us = state.position.unsent_until_us;
  if (state.position.owes_snapshot()) {
    progress.sent = {state.position.polled ? kMarked : kNone};
  } else if (!state.slot) {
    progress.sent = {kAll};  // No relay will ever send the rows that are there now.
  }
  if (state.start != StartupState::Start::kResume && !state.position.polled)
    progress.doubt = "walpost has not run this connector yet";
  if (!state.unpublished.empty() && progress.doubt.empty())
    progress.doubt = absl::StrCat(state.unpublished.front(), " is not in the publication");
  return progress;
}

}  // namespace walpost
