#include "walpost/ops/recovery.h"

#include "walpost/base/status.h"

namespace walpost {
namespace {

absl::StatusOr<StartupState> ConnectAndReadState(Connector& connector) {
  if (connector.settings.outbox.polling) {
    return absl::InvalidArgumentError(
        "polling has no position, and so no gap; `walpost verify --repair` resends what is "
        "missing");
  }
  RETURN_IF_ERROR(connector.source->Connect());
  return connector.ReadState();
}

}  // namespace

absl::StatusOr<RecoveryChoices> ListRecoveryChoices(Connector& connector) {
  ASSIGN_OR_RETURN(const StartupState state, ConnectAndReadState(connector));
  return RecoveryChoices{OpenGap(state), OfferRemedies(state)};
}

absl::StatusOr<Position> ApplyRemedy(Connector& connector, Remedy remedy) {
  ASSIGN_OR_RETURN(const StartupState state, ConnectAndReadState(connector));
  return connector.Recover(state, remedy);
}

}  // namespace walpost
