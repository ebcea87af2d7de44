#include "walpost/worker/handover_check.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/feed/recover.h"

namespace walpost {
namespace {

// What the servers say that a connector has yet to deliver.
struct Undelivered {
  bool has_slot = false;
  absl::StatusOr<bool> has_gap;
};

absl::StatusOr<Undelivered> FindUndelivered(const ConnectorConfig& config, const Clock& clock) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Connector> connector, config.LoadCopy(clock));
  RETURN_IF_ERROR(connector->source->Connect());
  const absl::StatusOr<std::optional<Slot>> slot = connector->source->slot().Find();
  // A slot that walpost cannot read, such as one of another plugin, holds nothing for it.
  if (!absl::IsFailedPrecondition(slot.status())) RETURN_IF_ERROR(slot.status());
  const bool has_slot = slot.ok() && slot->has_value();
  const absl::StatusOr<StartupState> state = connector->ReadState();
  if (!state.ok()) return Undelivered{has_slot, state.status()};
  return Undelivered{has_slot, state->journal.position && OpenGap(*state)};
}

// The change may be the very one that mends a login, so the new logins are tried too.
absl::StatusOr<Undelivered> FindUndeliveredWithEitherLogin(const Successor& next,
                                                           const ConnectorConfig& config,
                                                           const std::string& slot_name) {
  absl::StatusOr<Undelivered> by_old = FindUndelivered(config, next.clock);
  if (by_old.ok() && by_old->has_gap.ok()) return by_old;
  ConfigSources sources = next.sources;
  sources.overrides.push_back("slot.name=" + slot_name);
  sources.overrides.push_back("walpost.position.topic=" + config.summary()->position_topic);
  absl::StatusOr<Undelivered> by_new = FindUndelivered(
      ConnectorConfig(std::move(sources), next.clock, absl::OkStatus()), next.clock);
  if (!by_new.ok()) return by_old;
  by_new->has_slot |= by_old.ok() && by_old->has_slot;
  return by_new;
}

absl::Status WouldPassGap() {
  return absl::FailedPreconditionError(
      "it has another position topic, and so would pass the gap that the connector is at; see "
      "`walpost status`, and recover from that first");
}

}  // namespace

absl::Status CheckKeepsPosition(const Successor& next, const ConnectorConfig& config,
                                bool has_failed, bool at_gap) {
  const ConnectorConfig::Summary running = *config.summary();
  if (!running.slot || !next.summary.slot || next.summary.position_topic == running.position_topic)
    return absl::OkStatus();
  if (at_gap) return WouldPassGap();
  const std::string& slot_name = running.slot->slot_name;
  const bool keeps_slot = next.summary.slot->slot_name == slot_name;
  const absl::StatusOr<Undelivered> left = FindUndeliveredWithEitherLogin(next, config, slot_name);
  if (next.clock.stop_requested()) return StopRequested();
  if (left.ok() && left->has_gap.value_or(false)) return WouldPassGap();
  if (left.ok() && left->has_slot && !keeps_slot) {
    return absl::FailedPreconditionError(absl::StrCat(
        "`slot.name` has changed, and the events that the slot ", slot_name,
        " still holds would never be sent; add the new config under a name of its own, and remove "
        "this one once the other streams and this one has caught up"));
  }
  if (left.ok() && left->has_gap.ok()) return absl::OkStatus();
  // Its position topic may be what it has failed at, and then it may never have worked.
  if (has_failed && (left.ok() || keeps_slot)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("it has another position topic, and walpost cannot ask ",
                   left.ok() ? "Kafka" : "PostgreSQL", " whether events of the slot ", slot_name,
                   " would be left behind; try again when that answers, or remove the connector "
                   "and add it anew"));
}

}  // namespace walpost
