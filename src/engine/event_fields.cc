#include "walpost/engine/event_fields.h"

#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"

namespace walpost {
namespace {

constexpr size_t kLongestFieldBytes = 200;
constexpr absl::string_view kKeyNames[] = {"aggregateid", "eventkey"};
constexpr absl::string_view kCorrelationNames[] = {"correlationid", "causationid", "traceid",
                                                   "spanid",        "traceparent", "requestid"};

// "X-Correlation-ID" and "correlation_id" are both "correlationid".
std::string BareName(absl::string_view name) {
  std::string bare = absl::AsciiStrToLower(name);
  if (bare.starts_with("x-")) bare.erase(0, 2);
  std::erase_if(bare, [](char c) { return c == '_' || c == '-'; });
  return bare;
}

}  // namespace

absl::string_view TypeOf(const Event& event) {
  if (event.kind != Event::Kind::kChange)
    return event.kind == Event::Kind::kMessage ? "message" : "transaction";
  if (const std::optional<int> column = event.plan->type_column;
      column && !event.change->after.empty()) {
    return event.change->after[*column].text;
  }
  constexpr absl::string_view kOperations[] = {"read", "create", "update", "delete", "truncate"};
  return kOperations[static_cast<int>(event.change->operation)];
}

size_t SizeOf(const Event& event) {
  if (event.kind != Event::Kind::kChange)
    return event.kind == Event::Kind::kMessage ? event.message->content.size() : 0;
  size_t size_bytes = 0;
  for (const Cell& cell : event.change->before) size_bytes += cell.text.size();
  for (const Cell& cell : event.change->after) size_bytes += cell.text.size();
  return size_bytes;
}

Json::Members FailureFields(const Event& event, absl::FunctionRef<Output()> process,
                            const HeldEvent& held, int attempt) {
  std::optional<std::string> key;
  std::optional<std::string> topic;
  std::map<std::string, Json> correlation;
  const auto note = [&](absl::string_view name, absl::string_view value) {
    if (absl::c_linear_search(kCorrelationNames, BareName(name)))
      correlation.emplace(name, value.substr(0, kLongestFieldBytes));
  };
  if (event.kind == Event::Kind::kChange) {
    for (const KeptCell& cell : event.plan->Keep(event.change->after)) {
      if (!cell.text || cell.is_bytes) continue;
      note(cell.column, *cell.text);
      if (absl::c_linear_search(kKeyNames, BareName(cell.column)))
        key = cell.text->substr(0, kLongestFieldBytes);
    }
  }
  if (const Output records = process(); records.ok() && !records->empty()) {
    const EncodedRecord& record = records->front();
    topic = std::string(record.topic);
    if (record.key) key = std::string(record.key->substr(0, kLongestFieldBytes));
    for (const EncodedHeader& header : record.headers) {
      if (header.value) note(header.name, *header.value);
    }
  }
  return {{"event_id", held.id},
          {"event_type", TypeOf(event).substr(0, kLongestFieldBytes)},
          {"key", key},
          {"topic", topic},
          {"correlation", Json::Object({correlation.begin(), correlation.end()})},
          {"attempt", attempt},
          {"cause", held.cause}};
}

}  // namespace walpost
