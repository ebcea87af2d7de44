#include "walpost/app/report.h"

#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>

#include "absl/strings/str_format.h"
#include "walpost/base/log.h"

namespace walpost {
namespace {

const char* WordFor(Report::Level level) {
  constexpr const char* kWords[] = {"ok", "note", "warning", "problem"};
  return kWords[static_cast<int>(level)];
}

}  // namespace

void Report::Add(Level level, absl::string_view subject, absl::string_view message) {
  findings_.push_back({level, std::string(subject), std::string(message)});
}

bool Report::has_problems() const {
  return std::any_of(findings_.begin(), findings_.end(),
                     [](const Finding& finding) { return finding.level == Level::kProblem; });
}

std::string Report::ToText() const {
  std::string text;
  for (const Finding& finding : findings_) {
    absl::StrAppendFormat(&text, "%-8s %-12s %s\n", WordFor(finding.level), finding.subject,
                          Printable(finding.message));
  }
  return text;
}

std::string Report::ToJson() const {
  rapidjson::StringBuffer buffer;
  rapidjson::PrettyWriter<rapidjson::StringBuffer> json(buffer);
  json.SetIndent(' ', 2);
  json.StartObject();
  json.Key("ok");
  json.Bool(!has_problems());
  json.Key("findings");
  json.StartArray();
  for (const Finding& finding : findings_) {
    json.StartObject();
    json.Key("level");
    json.String(WordFor(finding.level));
    json.Key("subject");
    json.String(finding.subject);
    json.Key("message");
    json.String(finding.message);
    json.EndObject();
  }
  json.EndArray();
  json.EndObject();
  return std::string(buffer.GetString(), buffer.GetSize()) + "\n";
}

}  // namespace walpost
