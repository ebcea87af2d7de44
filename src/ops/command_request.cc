#include "walpost/ops/command_request.h"

#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr const char* kVerbNames[] = {"status",  "skip",     "decide",
                                      "recover", "backfill", "backfill-progress"};
constexpr const char* kRemedyNames[] = {"snapshot", "resume-at-fork", "accept-gap"};
constexpr std::pair<const char*, BackfillRequest::Action> kBackfillActions[] = {
    {"start", BackfillRequest::Action::kStart},
    {"pause", BackfillRequest::Action::kPause},
    {"resume", BackfillRequest::Action::kResume},
    {"cancel", BackfillRequest::Action::kCancel}};

absl::Status BadMember(const JsonValue& member, absl::string_view wanted) {
  return absl::InvalidArgumentError(absl::StrCat("`", member.name, "` must be ", wanted));
}

absl::Status ReadMember(const JsonValue& member, std::string& text) {
  if (member.kind != JsonValue::Kind::kString || absl::StrContains(member.text, '\0'))
    return BadMember(member, "text, with no NUL character");
  text = member.text;
  return absl::OkStatus();
}

absl::Status ReadMember(const JsonValue& member, bool& flag) {
  if (!member.Boolean()) return BadMember(member, "true or false");
  flag = member.Boolean() == true;
  return absl::OkStatus();
}

template <typename Enum>
std::optional<Enum> FindName(std::span<const char* const> names, absl::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

absl::Status ReadBackfillMember(const JsonValue& member, BackfillArguments& backfill) {
  if (member.name == "where") return ReadMember(member, backfill.where);
  if (member.name == "yes") return ReadMember(member, backfill.yes);
  if (member.name == "no_wait") return ReadMember(member, backfill.no_wait);
  if (member.name == "rate") {
    backfill.rate = member.Integer<int64_t>();
    const int64_t rate = backfill.rate.value_or(-1);
    if (rate >= 0 && rate <= kHighestBackfillRate) return absl::OkStatus();
    return BadMember(member, absl::StrCat("a number from 0 to ", kHighestBackfillRate));
  }
  if (member.name == "action") {
    for (const auto& [name, action] : kBackfillActions) {
      if (member.text != name) continue;
      backfill.action = action;
      return absl::OkStatus();
    }
    return BadMember(member, "start, pause, resume or cancel");
  }
  // A newer program's option must not be ignored: it may be one that narrows what is done.
  if (member.name != "tables") {
    return absl::InvalidArgumentError(absl::StrCat(
        "the relay knows no `", member.name, "`; use the same version of walpost as it runs"));
  }
  if (member.kind != JsonValue::Kind::kArray) return BadMember(member, "a list of names");
  for (const JsonValue& table : member.children) {
    if (!ReadMember(table, backfill.tables.emplace_back()).ok())
      return BadMember(member, "a list of names");
  }
  return absl::OkStatus();
}

absl::Status ReadRequestMember(const JsonValue& member, CommandRequest& request) {
  if (member.kind == JsonValue::Kind::kNull) return absl::OkStatus();
  if (member.name == "id") return ReadMember(member, request.id);
  if (member.name == "table") return ReadMember(member, request.table);
  if (member.name == "send_as") return ReadMember(member, request.send_as);
  if (member.name != "choice") return ReadBackfillMember(member, request.backfill);
  request.remedy = FindName<Remedy>(kRemedyNames, member.text);
  return request.remedy ? absl::OkStatus()
                        : BadMember(member, "one of " + absl::StrJoin(kRemedyNames, ", "));
}

}  // namespace

const char* NameOf(Remedy remedy) { return kRemedyNames[static_cast<int>(remedy)]; }

const char* CommandRequest::verb_name() const { return kVerbNames[static_cast<int>(verb)]; }

absl::StatusOr<CommandRequest> CommandRequest::Read(absl::string_view verb,
                                                    const JsonValue& arguments) {
  const std::optional<Verb> known = FindName<Verb>(kVerbNames, verb);
  if (!known) {
    return absl::InvalidArgumentError(
        absl::StrCat("the relay's commands are ", absl::StrJoin(kVerbNames, ", ")));
  }
  CommandRequest request = {*known};
  for (const JsonValue& member : arguments.children)
    RETURN_IF_ERROR(ReadRequestMember(member, request));
  if (!request.backfill.tables.empty() &&
      request.backfill.action != BackfillRequest::Action::kStart)
    return absl::InvalidArgumentError("`tables` is only for starting a backfill");
  return request;
}

Json CommandRequest::ToJson() const {
  const char* action_name = "";
  for (const auto& [name, action] : kBackfillActions) {
    if (action == backfill.action) action_name = name;
  }
  return Json::Object({{"id", id},
                       {"table", table},
                       {"send_as", send_as},
                       {"choice", remedy ? Json(NameOf(*remedy)) : Json()},
                       {"tables", Json::Array({backfill.tables.begin(), backfill.tables.end()})},
                       {"where", backfill.where},
                       {"rate", backfill.rate},
                       {"action", action_name},
                       {"yes", backfill.yes},
                       {"no_wait", backfill.no_wait}});
}

bool CommandRequest::needs_write_access() const {
  switch (verb) {
    case Verb::kStatus:
    case Verb::kBackfillProgress:
      return false;
    case Verb::kRecover:
      return remedy.has_value();
    case Verb::kBackfill:
      return !backfill.tables.empty() || backfill.action != BackfillRequest::Action::kStart;
    case Verb::kSkip:
    case Verb::kDecide:
      break;
  }
  return true;
}

}  // namespace walpost
