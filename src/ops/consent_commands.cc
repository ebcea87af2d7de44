#include <cstdio>

#include "absl/strings/str_format.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/ops/commands.h"
#include "walpost/ops/connector.h"

namespace walpost {
namespace {

const char* FlagFor(Remedy remedy) {
  constexpr const char* kFlags[] = {"--snapshot", "--resume-at-fork", "--accept-gap"};
  return kFlags[static_cast<int>(remedy)];
}

absl::StatusOr<StartupState> SurveyFromOutside(Connector& connector) {
  if (connector.settings.outbox.polling) {
    return absl::InvalidArgumentError(
        "polling has no position, and so no gap; `walpost verify --repair` resends what is "
        "missing");
  }
  RETURN_IF_ERROR(connector.source->Connect());
  return connector.ReadState();
}

int ShowChoices(const StartupState& survey) {
  const std::optional<Gap> gap = OpenGap(survey);
  if (gap) {
    absl::PrintF("Gap: %s.\n%s.\n", Printable(gap->cause), Printable(gap->at_stake));
  } else {
    absl::PrintF("There is no gap.\n");
  }
  const std::vector<RemedyOffer> offers = OfferRemedies(survey);
  if (!offers.empty())
    absl::PrintF("\nNothing was changed. To act, run this command again with one of:\n");
  for (const RemedyOffer& offer : offers)
    absl::PrintF("  %-17s %s.\n", FlagFor(offer.remedy), offer.effect);
  return gap ? kExitFailure : kExitSuccess;
}

}  // namespace

int SkipCommand(const ConfigSources& sources, const std::string& id, const Clock& clock) {
  const absl::StatusOr<std::unique_ptr<Connector>> connector = Connector::Load(sources, clock);
  if (!connector.ok()) return ExitForConfig(connector.status());
  const Settings& settings = (*connector)->settings;
  const absl::StatusOr<HeldEvent> held = Skip(settings, *(*connector)->sink, id);
  if (!held.ok()) return ExitFor(held.status());
  absl::PrintF("The relay will pass event %s and keep it as a dead letter in %s.\n",
               Printable(held->id), settings.dead_letters.topic);
  return kExitSuccess;
}

int RecoverCommand(const ConfigSources& sources, std::optional<Remedy> remedy, const Clock& clock) {
  const absl::StatusOr<std::unique_ptr<Connector>> connector = Connector::Load(sources, clock);
  if (!connector.ok()) return ExitForConfig(connector.status());
  const absl::StatusOr<StartupState> survey = SurveyFromOutside(**connector);
  if (!survey.ok()) return ExitFor(survey.status());
  if (!remedy) return ShowChoices(*survey);
  const absl::StatusOr<Position> position = (*connector)->Recover(*survey, *remedy);
  if (!position.ok()) return ExitFor(position.status());
  absl::PrintF("Done. The next `walpost run` %sstreams from %s.\n",
               position->snapshot_pending ? "takes a snapshot and " : "",
               position->cursor.lsn.ToString());
  return kExitSuccess;
}

}  // namespace walpost
