// The flags of the commands that end a hold or cross a gap.
#include <memory>
#include <string>

#include "flags.h"

namespace walpost {

Action DefineSkip(CLI::App& command) {
  auto options = AddConnectorOrName(command, CommandRequest::Verb::kSkip);
  command.add_option("--id", options->request.id, "The event's id, as the log gives it")
      ->required();
  return [=](const Clock& clock) { return IncidentCommand(*options, clock); };
}

Action DefineDecide(CLI::App& command) {
  auto options = AddConnectorOrName(command, CommandRequest::Verb::kDecide);
  command.add_option("--table", options->request.table, "The table, as the log gives it")
      ->type_name("NAME")
      ->required();
  CLI::App* choices = command.add_option_group("Choices");
  choices
      ->add_option("--send-as", options->request.send_as,
                   "Send its changes as those of this captured table")
      ->type_name("NAME")
      ->check([](const std::string& name) { return name.empty() ? "must name a table" : ""; });
  choices->add_flag("--leave-out")->description("Never send its changes");
  choices->require_option(1);
  return [=](const Clock& clock) { return IncidentCommand(*options, clock); };
}

Action DefineRecover(CLI::App& command) {
  auto options = AddConnectorOrName(command, CommandRequest::Verb::kRecover);
  CLI::App* choices = command.add_option_group("Choices", "With none, nothing is changed");
  const auto add = [&](const char* flag, Remedy remedy, const char* description) {
    choices->add_flag_callback(
        flag, [options, remedy] { options->request.remedy = remedy; }, description);
  };
  add("--snapshot", Remedy::kSnapshot, "Send the tables' rows again, then stream");
  add("--resume-at-fork", Remedy::kResumeAtFork, "Stream from where the timelines part");
  add("--accept-gap", Remedy::kAcceptGap, "Stream on, and give up the events in the gap");
  choices->require_option(0, 1);
  return [=](const Clock& clock) { return IncidentCommand(*options, clock); };
}

}  // namespace walpost
