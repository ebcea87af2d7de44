#include "walpost/feed/signal.h"

#include <array>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/json.h"
#include "walpost/base/json_reader.h"
#include "walpost/base/status.h"
#include "walpost/ports/signal_channel.h"
#include "walpost/text/encoding.h"

namespace walpost {
namespace {

constexpr size_t kLongestSignalId = 256;

absl::Status BadSignal(const auto&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status SetSignalId(absl::string_view id, Signal& signal) {
  signal.id = ValidUtf8(id.substr(0, kLongestSignalId));
  if (id.size() <= kLongestSignalId) return absl::OkStatus();
  return BadSignal("its id is longer than the limit of ", kLongestSignalId, " bytes");
}

absl::StatusOr<JsonValue> ParseSignalObject(absl::string_view text, absl::string_view what) {
  if (text.size() > kMaxSignalBytes)
    return BadSignal(what, " is longer than the limit of ", kMaxSignalBytes >> 10, " KiB");
  if (!IsUtf8(text)) return BadSignal(what, " is not UTF-8");
  absl::StatusOr<JsonValue> root = ParseJson(text);
  if (!root.ok()) return BadSignal(what, absl::StripPrefix(root.status().message(), "it"));
  if (root->kind != JsonValue::Kind::kObject) return BadSignal(what, " is not a JSON object");
  return root;
}

// Empty if the member is missing or null. Passing over one of another kind would drop a filter.
absl::StatusOr<std::string> SignalText(const JsonValue& object, absl::string_view name) {
  const JsonValue* member = object.Find(name);
  if (member == nullptr || member->kind == JsonValue::Kind::kNull) return "";
  if (member->kind != JsonValue::Kind::kString) return BadSignal("`", name, "` is not a string");
  // libpq would take a NUL for the end of the statement.
  if (member->text.find('\0') != std::string::npos)
    return BadSignal("`", name, "` holds a NUL character");
  return object.Text(name);
}

absl::StatusOr<std::span<const JsonValue>> SignalList(const JsonValue& object,
                                                      absl::string_view name) {
  const JsonValue* member = object.Find(name);
  if (member == nullptr || member->kind == JsonValue::Kind::kNull)
    return std::span<const JsonValue>();
  if (member->kind != JsonValue::Kind::kArray) return BadSignal("`", name, "` is not a list");
  return std::span(member->children);
}

absl::Status ReadCollections(const JsonValue& data, Signal& signal) {
  ASSIGN_OR_RETURN(const std::string written, SignalText(data, "type"));
  const std::string type = absl::AsciiStrToLower(written);
  signal.blocking = type == "blocking";
  if (!signal.blocking && !type.empty() && type != "incremental")
    return BadSignal("the `type` in its data is neither incremental nor blocking");
  ASSIGN_OR_RETURN(const auto names, SignalList(data, "data-collections"));
  for (const JsonValue& name : names) {
    if (name.kind != JsonValue::Kind::kString)
      return BadSignal("`data-collections` holds something other than a string");
    absl::StatusOr<Regex> pattern =
        Regex::Compile(absl::StripAsciiWhitespace(name.text),
                       signal.blocking ? Regex::Case::kInsensitive : Regex::Case::kSensitive);
    if (!pattern.ok()) return BadSignal("`data-collections`: ", pattern.status().message());
    signal.collections.push_back(*std::move(pattern));
  }
  return absl::OkStatus();
}

absl::Status AddCondition(absl::string_view tables, std::string filter, Signal& signal) {
  absl::StatusOr<Regex> pattern = Regex::Compile(tables, Regex::Case::kInsensitive);
  if (!pattern.ok()) return BadSignal("`data-collection`: ", pattern.status().message());
  signal.conditions.push_back({*std::move(pattern), std::move(filter)});
  return absl::OkStatus();
}

absl::Status ReadExecute(const JsonValue& data, Signal& signal) {
  RETURN_IF_ERROR(ReadCollections(data, signal));
  if (signal.collections.empty()) return BadSignal("`data-collections` is missing or empty");
  ASSIGN_OR_RETURN(signal.surrogate_key, SignalText(data, "surrogate-key"));
  ASSIGN_OR_RETURN(const auto conditions, SignalList(data, "additional-conditions"));
  for (const JsonValue& condition : conditions) {
    ASSIGN_OR_RETURN(const std::string tables, SignalText(condition, "data-collection"));
    ASSIGN_OR_RETURN(std::string filter, SignalText(condition, "filter"));
    if (tables.empty() || condition.Find("filter") == nullptr)
      return BadSignal("each of `additional-conditions` needs a `data-collection` and a `filter`");
    RETURN_IF_ERROR(AddCondition(tables, std::move(filter), signal));
  }
  // Debezium 2 had one condition for all tables.
  ASSIGN_OR_RETURN(std::string filter, SignalText(data, "additional-condition"));
  return filter.empty() ? absl::OkStatus() : AddCondition(".*", std::move(filter), signal);
}

absl::Status ReadAction(absl::string_view type, Signal& signal) {
  using Action = Signal::Action;
  constexpr std::pair<absl::string_view, Action> kActions[] = {
      {"execute-snapshot", Action::kExecute},
      {"stop-snapshot", Action::kStop},
      {"pause-snapshot", Action::kPause},
      {"resume-snapshot", Action::kResume},
      {"log", Action::kLog},
      {"snapshot-window-open", Action::kWatermark},
      {"snapshot-window-close", Action::kWatermark}};
  const std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(type));
  for (const auto& [name, action] : kActions) {
    if (name != word) continue;
    signal.action = action;
    return absl::OkStatus();
  }
  return BadSignal(
      "its type is none of execute-snapshot, stop-snapshot, pause-snapshot, resume-snapshot and "
      "log");
}

absl::Status ReadData(const JsonValue& data, Signal& signal) {
  if (signal.action == Signal::Action::kExecute) return ReadExecute(data, signal);
  if (signal.action == Signal::Action::kStop) {
    RETURN_IF_ERROR(ReadCollections(data, signal));
    if (signal.blocking) return BadSignal("a blocking snapshot cannot be stopped");
  }
  if (signal.action == Signal::Action::kLog) {
    ASSIGN_OR_RETURN(signal.message, SignalText(data, "message"));
    if (signal.message.empty()) return BadSignal("`message` is missing or empty");
  }
  return absl::OkStatus();
}

absl::Status ReadDataText(absl::string_view text, Signal& signal) {
  if (absl::StripAsciiWhitespace(text).empty()) return ReadData({}, signal);
  ASSIGN_OR_RETURN(const JsonValue data, ParseSignalObject(text, "its data"));
  return ReadData(data, signal);
}

}  // namespace

absl::Status CheckSignalColumns(size_t count) {
  if (count == 3) return absl::OkStatus();
  return BadSignal("the table must have exactly three columns: id, type and data");
}

absl::Status ParseSignalRow(const Table& table, std::span<const Cell> row, Signal& signal) {
  std::array<std::string, 3> texts;
  for (size_t i = 0; i < texts.size() && i < row.size(); ++i) {
    if (row[i].text.size() > kMaxSignalBytes)
      return BadSignal("it is longer than the limit of ", kMaxSignalBytes >> 10, " KiB");
    std::optional<std::string> text = ToUtf8(table.encoding, row[i].text);
    if (!text) return BadSignal("it has no UTF-8 form");
    texts[i] = *std::move(text);
    if (i == 0) RETURN_IF_ERROR(SetSignalId(texts[i], signal));
  }
  RETURN_IF_ERROR(CheckSignalColumns(row.size()));
  RETURN_IF_ERROR(ReadAction(texts[1], signal));
  return ReadDataText(texts[2], signal);
}

absl::Status ParseSignalMessage(absl::string_view text, Signal& signal) {
  ASSIGN_OR_RETURN(const JsonValue root, ParseSignalObject(text, "it"));
  RETURN_IF_ERROR(SetSignalId(root.Text("id"), signal));
  RETURN_IF_ERROR(ReadAction(root.Text("type"), signal));
  const JsonValue* data = root.Find("data");
  if (data == nullptr || data->kind == JsonValue::Kind::kNull) return ReadData({}, signal);
  if (data->kind == JsonValue::Kind::kString) return ReadDataText(data->text, signal);
  if (data->kind != JsonValue::Kind::kObject) return BadSignal("its data is not a JSON object");
  return ReadData(*data, signal);
}

}  // namespace walpost
