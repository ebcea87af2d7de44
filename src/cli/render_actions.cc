// The commands that a person runs to decide something. They have no JSON form.

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "walpost/base/log.h"
#include "walpost/base/printed_commands.h"
#include "walpost/base/units.h"
#include "walpost/cli/render.h"
#include "walpost/ops/command_request.h"
#include "walpost/ops/invocation.h"

namespace walpost {
namespace {

std::string RepairCommand(const GapRepair& repair) {
  std::string command = "`walpost verify";
  for (const std::string& table : repair.tables)
    absl::StrAppend(&command, " --table ", ShellArgument(table));
  if (repair.since_us) absl::StrAppend(&command, " --since ", FormatUtc(*repair.since_us));
  return absl::StrCat(command, " --repair", repair.has_plain_tables ? " --yes" : "", "`");
}

std::string DescribeRepair(const GapRepair& repair) {
  return absl::StrCat(
      "It compares the tables with their topics, and sends only what those lack.",
      repair.has_outboxes ? " An outbox's events come after later ones of their key." : "",
      repair.since_us ? " It looks from a day before the gap; if a row's time may be more than "
                        "that before its commit, leave --since out."
                      : "",
      repair.has_plain_tables ? " It also deletes the keys whose rows are gone." : "");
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
    absl::StrAppendFormat(&text, "  --%-15s %s.\n", NameOf(offer.remedy), Printable(offer.effect));
  if (choices.repair) {
    absl::StrAppend(
        &text,
        "\nTo repair the gap without a snapshot, run\n  `walpost recover --accept-gap`\n"
        "and, once the relay streams again,\n  ",
        RepairCommand(*choices.repair), "\n", DescribeRepair(*choices.repair), "\n");
  }
  return {.text = std::move(text), .finding = gap.has_value()};
}

Rendering Render(const Recovery& recovery) {
  const Position& position = recovery.position;
  const std::string tables = absl::StrJoin(position.snapshot_tables, ", ");
  const std::string snapshot = absl::StrCat(
      "takes a snapshot ", tables.empty() ? "" : "of " + Printable(tables) + " ", "and ");
  std::string text =
      absl::StrFormat("Done. At its next start, the relay %sstreams from %s.\n",
                      position.owes_snapshot() ? snapshot : "", position.cursor.lsn.ToString());
  if (recovery.repair) {
    absl::StrAppend(&text, "Once it streams, you can repair what is still missing with\n  ",
                    RepairCommand(*recovery.repair), "\n", DescribeRepair(*recovery.repair), "\n");
  }
  return {std::move(text)};
}

Rendering RenderSkipped(const HeldEvent& held, const std::string& dead_letter_topic) {
  return {absl::StrFormat("The relay will pass event %s and keep it as a dead letter in %s.\n",
                          Printable(AsProse(held.id)), dead_letter_topic)};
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
