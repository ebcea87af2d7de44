#include "walpost/ops/shadow_record.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/feed/replay_feed.h"

namespace walpost {
namespace {

constexpr int64_t kClockLikeWithinMs = int64_t{30} * 24 * 3'600'000;
// The record itself, its entries in the matcher's indexes, and what the allocator adds.
constexpr size_t kBytesAroundRecord = 512;
constexpr size_t kBytesAroundPart = 160;

bool IsDigit(char byte) { return byte >= '0' && byte <= '9'; }

size_t DigitsAt(absl::string_view text, size_t at) {
  size_t end = at;
  while (end < text.size() && IsDigit(text[end])) ++end;
  return end - at;
}

// A source block's `sequence` starts with the commit before, which a connector that has just
// started does not know. That null becomes a number, like the one that it stands for.
void NumberUnknownCommits(std::string& text) {
  constexpr absl::string_view kUnknown = "[null,";
  for (size_t at = 0; (at = text.find(kUnknown.data(), at)) != std::string::npos; ++at) {
    const absl::string_view rest = absl::string_view(text).substr(at + kUnknown.size());
    const std::string quote = absl::StartsWith(rest, "\\\"") ? "\\\"" : "\"";
    if (absl::StartsWith(rest, quote) && DigitsAt(rest, quote.size()) >= 7)
      text.replace(at + 1, 4, absl::StrCat(quote, "0", quote));
  }
}

// JsonConverter's schema, or the bytes that name a registered one.
NullableBytes SchemaOfBytes(NullableBytes bytes, NullableBytes data) {
  if (!bytes || !data || data->data() == bytes->data()) return std::nullopt;
  const std::less<> before;
  if (before(bytes->data(), data->data()) && before(data->data(), bytes->data() + bytes->size())) {
    absl::string_view opening = bytes->substr(0, data->data() - bytes->data());
    absl::ConsumeSuffix(&opening, ",\"payload\":");
    return opening.substr(opening.find(':') + 1);
  }
  if (bytes->empty() || bytes->front() != '\0') return std::nullopt;  // The id is in a header.
  return bytes->substr(0, absl::StartsWith(*bytes, absl::string_view("\0\0\0\0\0", 5)) ? 9 : 5);
}

// The length of what looks like the clock, or the commit before, at a run of digits.
size_t VolatileAt(absl::string_view text, size_t at, size_t digits, int64_t now_us) {
  if (int64_t time_ms = 0; digits == 13 || digits == 16 || digits == 19) {
    if (absl::SimpleAtoi(text.substr(at, 13), &time_ms) &&
        std::abs(time_ms - now_us / 1000) < kClockLikeWithinMs) {
      return digits;
    }
  } else if (digits == 4 && text.size() > at + 11 && text[at + 4] == '-' && text[at + 7] == '-') {
    return std::min(text.find_first_not_of("0123456789-T :.", at), text.size()) - at;
  }
  const absl::string_view before = text.substr(0, at);
  return absl::EndsWith(before, "[\\\"") || absl::EndsWith(before, "sequence=[\"") ||
                 before == "[\""
             ? digits
             : 0;
}

uint64_t HashButForClock(const std::optional<std::string>& bytes, int64_t now_us) {
  if (!bytes) return HashBytes(std::nullopt);
  const absl::string_view text = *bytes;
  uint64_t hash = 0;
  size_t start = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!IsDigit(text[at])) continue;
    const size_t digits = DigitsAt(text, at);
    const size_t skipped = VolatileAt(text, at, digits, now_us);
    if (skipped > 0) {
      hash = FoldHash(hash, HashBytes(text.substr(start, at - start)));
      start = at + skipped;
    }
    at += std::max(digits, skipped) - 1;
  }
  return FoldHash(hash, HashBytes(text.substr(start)));
}

// The digits after the last "lsn" that has any, in JSON, a Struct's text or a CloudEvent.
std::optional<Lsn> FindLsn(const std::optional<std::string>& value) {
  if (!value) return std::nullopt;
  const absl::string_view text = *value;
  for (size_t at = text.size(); at > 0 && (at = text.rfind("lsn", at - 1)) != text.npos;) {
    const size_t start = text.find_first_not_of("\":=", at + 3);
    if (start != text.npos && start > at + 3 && IsDigit(text[start]) &&
        !absl::EndsWith(text.substr(0, at), "origin_")) {
      Lsn lsn;
      if (!absl::SimpleAtoi(text.substr(start, DigitsAt(text, start)), &lsn.value)) break;
      return lsn;
    }
  }
  return std::nullopt;
}

size_t BytesOfTexts(const RecordTexts& texts) {
  size_t size_bytes = 0;
  for (const auto& [part, text] : texts) size_bytes += kBytesAroundPart + (text ? text->size() : 0);
  return size_bytes;
}

size_t BytesOfBuilt(const BuiltTexts& built) {
  size_t size_bytes = BytesOfTexts(built.texts);
  for (const std::string& text : built.varied) size_bytes += text.size();
  return size_bytes;
}

}  // namespace

absl::StatusOr<RecordTexts> ShadowTextsOf(const EncodedRecord& record, RecordReader& reader) {
  reader.Reset();
  RecordTexts texts;
  texts.reserve(kHeaderParts + record.headers.size());
  const auto add = [&](std::string part, NullableBytes bytes) {
    std::optional<std::string>& text = texts.emplace_back(std::move(part), std::nullopt).second;
    if (bytes) NumberUnknownCommits(text.emplace(*bytes));
  };
  ASSIGN_OR_RETURN(const NullableBytes key, reader.Key(record));
  ASSIGN_OR_RETURN(const NullableBytes value, reader.Value(record));
  add("key", key);
  add("value", value);
  add("key schema", SchemaOfBytes(record.key, key));
  add("value schema", SchemaOfBytes(record.value, value));
  for (const auto& [name, bytes] : record.headers) {
    if (name == "traceparent" || name == "tracestate" || name == "baggage") continue;
    add(absl::StrCat("header ", name), name == "__debezium.context.runId" ? "" : bytes);
  }
  return texts;
}

BuiltTexts BuiltTexts::Of(RecordTexts texts, RecordTexts with_other_clock) {
  std::vector<std::string> varied(texts.size());
  for (size_t i = 0; i < std::min(texts.size(), with_other_clock.size()); ++i) {
    std::optional<std::string>& other = with_other_clock[i].second;
    if (other && other != texts[i].second) varied[i] = *std::move(other);
  }
  return {std::move(texts), std::move(varied)};
}

bool SameButForClock(absl::string_view built, absl::string_view varied, absl::string_view live) {
  while (!varied.empty()) {
    size_t same = std::ranges::mismatch(built, varied).in1 - built.begin();
    if (same == built.size() && same == varied.size()) break;
    while (same > 0 && IsDigit(built[same - 1])) --same;
    if (live.substr(0, same) != built.substr(0, same)) return false;
    for (absl::string_view* text : {&built, &varied, &live}) {
      const size_t digits = DigitsAt(*text, same);
      if (digits == 0) return false;
      text->remove_prefix(same + digits);
    }
  }
  return built == live;
}

Prints PrintsOf(absl::string_view topic, const RecordTexts& texts, int64_t now_us,
                std::optional<Lsn> lsn) {
  const uint64_t of_topic = HashBytes(topic);
  const std::optional<std::string>& value = texts[kValuePart].second;
  const uint64_t of_value = HashButForClock(value, now_us);
  Prints prints = {};
  prints[kKeyPrint] = FoldHash(of_topic, HashBytes(texts[kKeyPart].second));
  if (value) prints[kValuePrint] = FoldHash(of_topic + kValuePrint, of_value);
  prints[kContentPrint] = FoldHash(prints[kKeyPrint], of_value);
  for (const auto& [part, text] : std::span(texts).subspan(kHeaderParts)) {
    if (absl::StartsWith(part, kContextHeaderParts)) continue;
    prints[kContentPrint] = FoldHash(prints[kContentPrint], HashButForClock(text, now_us));
    if (part == "header id" && text)
      prints[kIdPrint] = FoldHash(of_topic + kIdPrint, HashBytes(text));
  }
  if (const std::optional<Lsn> found = FindLsn(value); found && (!lsn || lsn == found))
    prints[kLsnPrint] = FoldHash(prints[kKeyPrint] + kLsnPrint, found->value);
  return prints;
}

size_t OwnRecord::size_bytes() const {
  return kBytesAroundRecord + BytesOfBuilt(built) + (copied ? BytesOfBuilt(*copied) : 0);
}

LiveRecord LiveRecord::Of(const EncodedRecord& record, int64_t offset, RecordTexts texts,
                          absl::string_view topic_prefix, int64_t now_us) {
  LiveRecord live = {std::string(record.topic), record.partition.value_or(0), offset,
                     std::move(texts)};
  live.prints = PrintsOf(live.topic, live.texts, now_us);
  if (live.prints[kLsnPrint] != 0) live.lsn = FindLsn(live.texts[kValuePart].second);
  for (const auto& [name, value] : record.headers) {
    if (name != "__debezium.context.connectorLogicalName") continue;
    const bool is_own =
        value == topic_prefix ||
        absl::StrContains(value.value_or(""), absl::StrCat("\"", topic_prefix, "\""));
    live.sender = is_own ? Sender::kConnector : Sender::kOther;
  }
  return live;
}

bool LiveRecord::IsResent() const {
  return std::ranges::any_of(texts, [](const auto& entry) {
    const auto& [part, bytes] = entry;
    const absl::string_view text = bytes ? absl::string_view(*bytes) : "";
    if (absl::EndsWith(part, " schema")) return false;
    if (part != "value") {
      return absl::EndsWith(part, kReplayHeader) ||
             (absl::EndsWith(part, "snapshot") && text == "incremental") ||
             (absl::EndsWith(part, "op") && (text == "r" || text == "\"r\""));
    }
    return std::ranges::any_of(
        std::array{R"(op":"r")", "op=r,", "op=r}", R"(snapshot":"incremental")"},
        [&](const char* mark) { return absl::StrContains(text, mark); });
  });
}

size_t LiveRecord::size_bytes() const { return kBytesAroundRecord + BytesOfTexts(texts); }

}  // namespace walpost
