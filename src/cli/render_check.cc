
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "walpost/base/log.h"
#include "walpost/cli/render.h"
#include "walpost/text/encoding.h"

namespace walpost {
namespace {

const char* WordFor(Report::Level level) {
  constexpr const char* kWords[] = {"pass", "note", "warn", "fail"};
  return kWords[static_cast<int>(level)];
}

// Bytes that are not UTF-8 are shown as PostgreSQL shows a bytea.
std::string AsReportText(const std::string& bytes) {
  return IsUtf8(bytes) ? bytes : absl::StrCat("\\x", absl::BytesToHexString(bytes));
}

void AppendPreviewLine(absl::string_view label, const RecordPreview::Bytes& bytes,
                       std::string& text) {
  absl::StrAppendFormat(&text, "  %-10s %s\n", label,
                        bytes ? Printable(AsReportText(*bytes)) : "(null)");
}

void AppendPreview(const RecordPreview& preview, bool shows_payload, std::string& text) {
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

Json BytesJson(const RecordPreview::Bytes& bytes) {
  return bytes ? Json(AsReportText(*bytes)) : Json();
}

Json PreviewJson(const RecordPreview& preview, bool shows_payload) {
  std::vector<Json> headers;
  headers.reserve(preview.headers.size());
  for (const auto& [name, value] : preview.headers)
    headers.push_back(Json::Object({{"name", AsReportText(name)}, {"value", BytesJson(value)}}));
  Json::Members members = {{"table", AsReportText(preview.table)},
                           {"topic", preview.topic},
                           {"partition", preview.partition},
                           {"key", BytesJson(preview.key)},
                           {"headers", Json::Array(headers)},
                           {"value_bytes", preview.value ? Json(preview.value->size()) : Json()}};
  if (shows_payload) members.emplace_back("value", BytesJson(preview.value));
  return Json::Object(members);
}

}  // namespace

Rendering Render(const Report& report, bool shows_payload) {
  std::string text;
  std::vector<Json> findings;
  for (const Report::Finding& finding : report.findings()) {
    absl::StrAppendFormat(&text, "%s  %-12s %s\n", WordFor(finding.level), finding.subject,
                          Printable(finding.message));
    findings.push_back(Json::Object({{"level", WordFor(finding.level)},
                                     {"subject", finding.subject},
                                     {"message", AsReportText(finding.message)}}));
  }
  std::vector<Json> previews;
  for (const RecordPreview& preview : report.previews()) {
    AppendPreview(preview, shows_payload, text);
    previews.push_back(PreviewJson(preview, shows_payload));
  }
  Json::Members config;
  for (const auto& [key, value] : report.config())
    config.emplace_back(AsReportText(key), AsReportText(value));
  return {.text = std::move(text),
          .json = Json::Object({{"ok", !report.has_failures()},
                                {"findings", Json::Array(findings)},
                                {"previews", Json::Array(previews)},
                                {"config", Json::Object(config)}}),
          .indents_json = true,
          .finding = report.has_failures()};
}

}  // namespace walpost
