// The commands that a person runs to decide something. They have no JSON form.

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "walpost/base/log.h"
#include "walpost/cli/render.h"

namespace walpost {
namespace {

const char* FlagFor(Remedy remedy) {
  constexpr const char* kFlags[] = {"--snapshot", "--resume-at-fork", "--accept-gap"};
  return kFlags[static_cast<int>(remedy)];
}

}  // namespace

Rendering Render(const RecoveryChoices& choices) {
  const std::optional<Gap>& gap = choices.gap;
  std::string text =
      gap ? absl::StrFormat("Gap: %s.\n%s.\n", Printable(gap->cause), Printable(gap->at_stake))
          : "There is no gap.\n";
  if (!choices.offers.empty())
    text += "\nNothing was changed. To act, run this command again with one of:\n";
  for (const RemedyOffer& offer : choices.offers)
    absl::StrAppendFormat(&text, "  %-17s %s.\n", FlagFor(offer.remedy), offer.effect);
  return {.text = std::move(text), .finding = gap.has_value()};
}

Rendering RenderRecovered(const Position& position) {
  const std::string tables = absl::StrJoin(position.snapshot_tables, ", ");
  const std::string snapshot = absl::StrCat(
      "takes a snapshot ", tables.empty() ? "" : "of " + Printable(tables) + " ", "and ");
  return {absl::StrFormat("Done. The next `walpost run` %sstreams from %s.\n",
                          position.owes_snapshot() ? snapshot : "",
                          position.cursor.lsn.ToString())};
}

Rendering RenderSkipped(const HeldEvent& held, const std::string& dead_letter_topic) {
  return {absl::StrFormat("The relay will pass event %s and keep it as a dead letter in %s.\n",
                          Printable(held.id), dead_letter_topic)};
}

Rendering RenderDecided(const HeldEvent& held) {
  return {absl::StrFormat(
      "The relay will %s.\n",
      Printable(held.send_as.empty() ? absl::StrCat("leave out these changes of ", held.table)
                                     : absl::StrCat("send these changes of ", held.table,
                                                    " as those of ", held.send_as)))};
}

Rendering Render(const Retirement& plan) {
  std::string text = plan.empty() ? "There is nothing to drop.\n" : "";
  for (const std::string& step : plan.steps) absl::StrAppend(&text, Printable(step), "\n");
  return {std::move(text)};
}

Rendering RenderRetired(const std::string& connector) {
  return {absl::StrFormat("Done. The connector %s is retired.\n", Printable(connector))};
}

}  // namespace walpost
