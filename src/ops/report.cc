#include "walpost/ops/report.h"

#include <rapidjson/memorystream.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "walpost/base/log.h"

namespace walpost {
namespace {

using ReportWriter = rapidjson::PrettyWriter<rapidjson::StringBuffer>;

const char* WordFor(Report::Level level) {
  constexpr const char* kWords[] = {"pass", "note", "warn", "fail"};
  return kWords[static_cast<int>(level)];
}

// Bytes that are not UTF-8 are shown as PostgreSQL shows a bytea.
std::string AsReportText(const std::string& bytes) {
  rapidjson::MemoryStream in(bytes.data(), bytes.size());
  rapidjson::StringBuffer copy;
  while (in.Tell() < bytes.size()) {
    if (!rapidjson::UTF8<>::Validate(in, copy))
      return absl::StrCat("\\x", absl::BytesToHexString(bytes));
  }
  return bytes;
}

void AppendPreviewLine(absl::string_view label, const Preview::Bytes& bytes, std::string& text) {
  absl::StrAppendFormat(&text, "  %-10s %s\n", label,
                        bytes ? Printable(AsReportText(*bytes)) : "(null)");
}

void AppendPreview(const Preview& preview, bool shows_payload, std::string& text) {
  absl::StrAppend(&text, "\nThe newest row of ", Printable(preview.table), " would become:\n");
  AppendPreviewLine("topic", preview.topic, text);
  if (preview.partition) AppendPreviewLine("partition", absl::StrCat(*preview.partition), text);
  AppendPreviewLine("key", preview.key, text);
  for (const auto& [name, value] : preview.headers) {
    AppendPreviewLine("header", absl::StrCat(name, ": ", value ? AsReportText(*value) : "(null)"),
                      text);
  }
  AppendPreviewLine(
      "value",
      shows_payload || !preview.value
          ? preview.value
          : absl::StrCat("(", preview.value->size(), " bytes; --show-payload shows them)"),
      text);
}

void WriteMember(const std::string& name, const Preview::Bytes& bytes, ReportWriter& json) {
  json.Key(AsReportText(name));
  bytes ? json.String(AsReportText(*bytes)) : json.Null();
}

void WritePreview(const Preview& preview, bool shows_payload, ReportWriter& json) {
  json.StartObject();
  WriteMember("table", preview.table, json);
  WriteMember("topic", preview.topic, json);
  json.Key("partition");
  preview.partition ? json.Int(*preview.partition) : json.Null();
  WriteMember("key", preview.key, json);
  json.Key("headers");
  json.StartArray();
  for (const auto& [name, value] : preview.headers) {
    json.StartObject();
    WriteMember("name", name, json);
    WriteMember("value", value, json);
    json.EndObject();
  }
  json.EndArray();
  json.Key("value_bytes");
  preview.value ? json.Uint64(preview.value->size()) : json.Null();
  if (shows_payload) WriteMember("value", preview.value, json);
  json.EndObject();
}

}  // namespace

void Report::Add(Level level, absl::string_view subject, absl::string_view message) {
  findings_.push_back({level, std::string(subject), std::string(message)});
}

bool Report::Passes(absl::string_view subject, const absl::Status& status) {
  if (!status.ok()) Add(Level::kFail, subject, status.message());
  return status.ok();
}

bool Report::has_failures() const {
  return std::any_of(findings_.begin(), findings_.end(),
                     [](const Finding& finding) { return finding.level == Level::kFail; });
}

std::string Report::ToText() const {
  std::string text;
  for (const Finding& finding : findings_) {
    absl::StrAppendFormat(&text, "%s  %-12s %s\n", WordFor(finding.level), finding.subject,
                          Printable(finding.message));
  }
  for (const Preview& preview : previews_) AppendPreview(preview, shows_payload_, text);
  return text;
}

std::string Report::ToJson() const {
  rapidjson::StringBuffer buffer;
  ReportWriter json(buffer);
  json.SetIndent(' ', 2);
  json.StartObject();
  json.Key("ok");
  json.Bool(!has_failures());
  json.Key("findings");
  json.StartArray();
  for (const Finding& finding : findings_) {
    json.StartObject();
    WriteMember("level", WordFor(finding.level), json);
    WriteMember("subject", finding.subject, json);
    WriteMember("message", finding.message, json);
    json.EndObject();
  }
  json.EndArray();
  json.Key("previews");
  json.StartArray();
  for (const Preview& preview : previews_) WritePreview(preview, shows_payload_, json);
  json.EndArray();
  json.Key("config");
  json.StartObject();
  for (const auto& [key, value] : config_) WriteMember(key, value, json);
  json.EndObject();
  json.EndObject();
  return std::string(buffer.GetString(), buffer.GetSize()) + "\n";
}

}  // namespace walpost
