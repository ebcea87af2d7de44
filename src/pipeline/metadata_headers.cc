#include "walpost/pipeline/metadata_headers.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "walpost/base/status.h"
#include "walpost/config/java_properties.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"
#include "walpost/text/trace_parent.h"

namespace walpost {
namespace {

NullableBytes MemberText(const JsonNode& member, Arena& arena) {
  if (member.is_null()) return std::nullopt;
  if (member.type == Type::kString) return UnescapeJson(member.inside(), arena);
  TextWriter compact(arena);
  AppendCompactJson(member.text, compact);
  return compact.text();
}

// Names that say who sent a record and why, which the application's data must not forge.
bool IsReservedHeader(absl::string_view name) {
  return absl::StartsWith(name, "walpost.") || absl::StartsWith(name, "__debezium.");
}

}  // namespace

void AppendTraceHeaders(absl::string_view trace, NullableBytes state, Arena& arena,
                        std::vector<EncodedHeader>& headers) {
  trace = absl::StripAsciiWhitespace(trace);
  NullableBytes baggage;
  if (!TraceParent::Parse(trace)) {
    Properties context = ParseJavaProperties(trace).value_or(Properties());
    trace = arena.Copy(absl::StripAsciiWhitespace(context[std::string(kTraceParent)]));
    state = arena.Copy(context[std::string(kTraceState)]);
    baggage = arena.Copy(context["baggage"]);
    if (!TraceParent::Parse(trace)) return;
  }
  headers.push_back({kTraceParent, trace});
  if (state && !state->empty()) headers.push_back({kTraceState, state});
  if (baggage && !baggage->empty()) headers.push_back({"baggage", baggage});
}

MetadataHeaders::MetadataHeaders(const Settings& settings, const std::vector<Stage>& chain)
    : headers_column_(settings.outbox.headers_column),
      trace_is_required_(!settings.outbox.trace_column.empty()) {
  for (const Stage& stage : chain) {
    if (tracing_.column.empty()) tracing_ = stage.transform.tracing;
  }
  if (trace_is_required_) tracing_.column = settings.outbox.trace_column;
}

absl::StatusOr<MetadataHeaders::HeaderCells> MetadataHeaders::Find(const Table& table,
                                                                   bool is_outbox) const {
  HeaderCells cells;
  if (table.encoding != "UTF8") cells.to_utf8.emplace(table.encoding);
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const std::string& name = table.columns[i].name;
    if (name == headers_column_) cells.headers = i;
    if (name == tracing_.column) cells.trace = i;
    if (name == kTraceState) cells.trace_state = i;
  }
  const auto lacks = [](const char* key, const std::string& column) {
    return TableFault("`", key, "` names the column '", column, "', which the table lacks");
  };
  if (is_outbox && !headers_column_.empty() && !cells.headers)
    return lacks("walpost.headers.column", headers_column_);
  if (is_outbox && trace_is_required_ && !cells.trace)
    return lacks("walpost.trace.column", tracing_.column);
  return cells;
}

absl::Status MetadataHeaders::Read(const HeaderCells& cells, std::span<const Cell> row,
                                   Arena& arena) {
  const auto has_text = [&](std::optional<size_t> index) {
    return index && !row.empty() && row[*index].state == Cell::State::kText;
  };
  const auto text = [&](std::optional<size_t> index) -> NullableBytes {
    if (!index || !has_text(index)) return std::nullopt;
    return cells.to_utf8 ? cells.to_utf8->Convert(row[*index].text, arena) : row[*index].text;
  };
  const NullableBytes headers = text(cells.headers);
  if (!headers && has_text(cells.headers))
    return EventFault("the column '", headers_column_, "' holds text that has no UTF-8 form");
  return Gather(headers, text(cells.trace), text(cells.trace_state), arena);
}

absl::Status MetadataHeaders::Read(const LogicalMessage& message, Arena& arena) {
  gathered_.clear();
  if ((headers_column_.empty() && tracing_.column.empty()) || !IsValidJson(message.content))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const JsonNode* root, IndexJson(message.content, arena));
  const auto text = [&](absl::string_view name) -> NullableBytes {
    for (const JsonNode* member = root->first_child; member != nullptr; member = member->next) {
      if (!name.empty() && UnescapeJson(member->key, arena) == name)
        return MemberText(*member, arena);
    }
    return std::nullopt;
  };
  return Gather(text(headers_column_), text(tracing_.column), text(kTraceState), arena);
}

absl::Status MetadataHeaders::Gather(NullableBytes headers, NullableBytes trace,
                                     NullableBytes state, Arena& arena) {
  gathered_.clear();
  if (trace) AppendTraceHeaders(*trace, state, arena, gathered_);
  if (!headers || headers->empty() || *headers == "null") return absl::OkStatus();
  const JsonNode* root = nullptr;
  if (IsValidJson(*headers)) {
    ASSIGN_OR_RETURN(root, IndexJson(*headers, arena));
  }
  if (root == nullptr || root->type != Type::kStruct) {
    return EventFault("the column '", headers_column_,
                      "', which `walpost.headers.column` names, is not a JSON object");
  }
  const bool traced = !gathered_.empty();
  for (const JsonNode* member = root->first_child; member != nullptr; member = member->next) {
    const absl::string_view name = UnescapeJson(member->key, arena);
    if (member->is_null() || IsReservedHeader(name) || absl::StrContains(name, '\0') ||
        (traced && (name == kTraceParent || name == kTraceState))) {
      continue;
    }
    gathered_.push_back({name, MemberText(*member, arena)});
  }
  return absl::OkStatus();
}

Output MetadataHeaders::AddTo(Output records, Arena& arena) const {
  if (gathered_.empty() || !records.ok()) return records;
  const std::span<EncodedRecord> extended = arena.Allocate<EncodedRecord>(records->size());
  absl::c_copy(*records, extended.begin());
  for (EncodedRecord& record : extended) {
    const std::span<EncodedHeader> headers =
        arena.Allocate<EncodedHeader>(record.headers.size() + gathered_.size());
    const auto is_new = [&](const EncodedHeader& header) {
      return absl::c_none_of(record.headers,
                             [&](const EncodedHeader& own) { return own.name == header.name; });
    };
    const auto end =
        absl::c_copy_if(gathered_, absl::c_copy(record.headers, headers.begin()), is_new);
    record.headers = headers.first(end - headers.begin());
  }
  return extended;
}

}  // namespace walpost
