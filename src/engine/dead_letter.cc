#include "walpost/engine/dead_letter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/ports/record_sink.h"

namespace walpost {
namespace {

constexpr int kLetterVersion = 1;

using LetterForm = LetterValue::Form;

// An object that is still open for more members.
LetterValue BeginLetter(const char* operation, const Provenance& provenance,
                        Json::Members members) {
  members.insert(members.begin(), {{"version", kLetterVersion},
                                   {"op", operation},
                                   {"lsn", provenance.lsn.ToString()},
                                   {"xid", provenance.xid},
                                   {"commit_time_us", provenance.commit_time_us}});
  std::string text = Json::Object(members).text();
  text.pop_back();
  LetterValue letter;
  letter.Append(LetterForm::kJson, std::move(text));
  return letter;
}

void AppendRow(const char* name, const Plan& plan, std::span<const Cell> row, LetterValue& letter) {
  if (row.empty()) return;
  letter.Append(LetterForm::kJson, absl::StrCat(",\"", name, "\":{"));
  const char* comma = "";
  for (KeptCell& cell : plan.Keep(row)) {
    letter.Append(LetterForm::kJson,
                  absl::StrCat(std::exchange(comma, ","), Json(cell.column).text(), ":"));
    if (!cell.text) {
      letter.Append(LetterForm::kJson, "null");
    } else if (cell.is_bytes) {
      // A JSON string cannot hold bytes that are not UTF-8.
      letter.Append(LetterForm::kJson, "{\"base64\":");
      letter.Append(LetterForm::kBase64String, *std::move(cell.text));
      letter.Append(LetterForm::kJson, "}");
    } else {
      letter.Append(LetterForm::kString, *std::move(cell.text));
    }
  }
  letter.Append(LetterForm::kJson, "}");
}

// Takes a slice off the front of `rest`, and returns what stands for it between the quotes.
std::string TakeEscapedSlice(LetterForm form, absl::string_view& rest) {
  constexpr size_t kSliceBytes = 48 << 10;  // A multiple of three needs no padding in base64.
  size_t size = std::min(kSliceBytes, rest.size());
  // A character has up to three continuation bytes, which must stay with it.
  while (form == LetterForm::kString && size < std::min(kSliceBytes + 3, rest.size()) &&
         (rest[size] & 0xc0) == 0x80)
    ++size;
  const absl::string_view slice = rest.substr(0, size);
  rest.remove_prefix(size);
  if (form == LetterForm::kBase64String) return absl::Base64Escape(slice);
  const Json quoted(slice);
  return quoted.text().substr(1, quoted.text().size() - 2);
}

}  // namespace

absl::Status LetterValue::Write(absl::FunctionRef<absl::Status(absl::string_view)> write) const {
  for (const Piece& piece : pieces_) {
    if (piece.form == Form::kJson) {
      RETURN_IF_ERROR(write(piece.bytes));
      continue;
    }
    RETURN_IF_ERROR(write("\""));
    for (absl::string_view rest = piece.bytes; !rest.empty();)
      RETURN_IF_ERROR(write(TakeEscapedSlice(piece.form, rest)));
    RETURN_IF_ERROR(write("\""));
  }
  return absl::OkStatus();
}

LetterValue DescribeChange(const Table& table, const Plan& plan, const Change& change,
                           const Provenance& provenance) {
  constexpr const char* kOperations[] = {"r", "c", "u", "d", "t"};
  LetterValue letter = BeginLetter(kOperations[static_cast<int>(change.operation)], provenance,
                                   {{"schema", table.schema}, {"table", table.name}});
  AppendRow("before", plan, change.before, letter);
  AppendRow("after", plan, change.after, letter);
  letter.Append(LetterForm::kJson, "}");
  return letter;
}

LetterValue DescribeMessage(absl::string_view prefix, std::string content,
                            const Provenance& provenance) {
  LetterValue letter = BeginLetter("m", provenance, {{"prefix", prefix}});
  letter.Append(LetterForm::kJson, ",\"content_base64\":");
  letter.Append(LetterForm::kBase64String, std::move(content));
  letter.Append(LetterForm::kJson, "}");
  return letter;
}

absl::Status SplitDeadLetter(const DeadLetter& letter, const Settings& settings, size_t limit_bytes,
                             absl::FunctionRef<absl::Status(const EncodedRecord&)> send) {
  constexpr size_t kPartNumberBytes = 64;
  constexpr size_t kSmallestPartBytes = 256;
  constexpr size_t kLargestPartBytes = 4 << 20;
  const std::string key = letter.event.event.ToString();
  const bool routed = !letter.topic.empty();
  std::vector<EncodedHeader> headers = {
      {"__connect.errors.topic", routed ? NullableBytes(letter.topic) : std::nullopt},
      {"__connect.errors.connector.name", settings.name},
      {"__connect.errors.task.id", "0"},
      {"__connect.errors.stage", routed ? "KAFKA_PRODUCE" : "TRANSFORMATION"},
      {"__connect.errors.exception.class.name", "org.apache.kafka.connect.errors.DataException"},
      {"__connect.errors.exception.message", letter.event.cause},
      {"walpost.event.id", letter.event.id},
      {"walpost.event.origin", letter.origin},
      {"walpost.part", ""},
  };
  EncodedRecord record = {.topic = settings.dead_letters.topic, .key = key, .headers = headers};
  const size_t overhead_bytes = WireBytes(record) + kPartNumberBytes;
  // A part is held twice while it is sent, so it stays small whatever the topic allows.
  limit_bytes = std::min(limit_bytes, kLargestPartBytes);
  // With less room than this the sink refuses the first part, and the event stays held.
  const size_t part_bytes =
      std::max(limit_bytes, overhead_bytes + kSmallestPartBytes) - overhead_bytes;
  size_t unsent_bytes = 0;
  RETURN_IF_ERROR(letter.value.Write([&](absl::string_view slice) {
    unsent_bytes += slice.size();
    return absl::OkStatus();
  }));
  const size_t parts = (unsent_bytes + part_bytes - 1) / part_bytes;
  size_t sent_parts = 0;
  std::string part;
  part.reserve(std::min(part_bytes, unsent_bytes));
  return letter.value.Write([&](absl::string_view slice) {
    while (!slice.empty()) {
      const size_t size = std::min(slice.size(), part_bytes - part.size());
      part.append(slice.data(), size);
      slice.remove_prefix(size);
      if (part.size() < std::min(part_bytes, unsent_bytes)) break;
      const std::string number = absl::StrCat(++sent_parts, "/", parts);
      headers.back().value = number;
      record.value = part;
      RETURN_IF_ERROR(send(record));
      unsent_bytes -= part.size();
      part.clear();
    }
    return absl::OkStatus();
  });
}

}  // namespace walpost
