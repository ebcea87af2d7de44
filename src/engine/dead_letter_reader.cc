#include "walpost/engine/dead_letter_reader.h"

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/json_reader.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

std::vector<KeptCell> ReadLetterRow(const JsonValue* row) {
  std::vector<KeptCell> cells;
  if (row == nullptr) return cells;
  for (const JsonValue& member : row->children) {
    KeptCell& cell = cells.emplace_back(KeptCell{member.name, member.String()});
    if (member.kind != JsonValue::Kind::kObject) continue;
    cell.is_bytes = true;
    absl::Base64Unescape(member.Text("base64"), &cell.text.emplace());
  }
  return cells;
}

}  // namespace

NullableBytes FindHeader(const EncodedRecord& record, absl::string_view name) {
  NullableBytes value;
  for (const EncodedHeader& header : record.headers) {
    if (header.name == name) value = header.value;
  }
  return value;
}

absl::StatusOr<StoredLetter> StoredLetter::Parse(absl::string_view json) {
  const absl::Status malformed = absl::InvalidArgumentError("its dead letter is malformed");
  const absl::StatusOr<JsonValue> root = ParseJson(json);
  if (!root.ok()) return malformed;
  StoredLetter letter;
  letter.before = ReadLetterRow(root->Find("before"));
  letter.after = ReadLetterRow(root->Find("after"));
  std::map<std::string, std::string> texts;
  for (const JsonValue& member : root->children) texts[member.name] = member.text;
  if (texts["version"] != "1")
    return absl::InvalidArgumentError("its dead letter has a later format; upgrade walpost");
  const std::string& op = texts["op"];
  const size_t operation = op.size() == 1 ? absl::string_view("rcudt").find(op) : std::string::npos;
  if (operation != std::string::npos) letter.operation = static_cast<Operation>(operation);
  letter.table = absl::StrCat(texts["schema"], ".", texts["table"]);
  letter.prefix = texts["prefix"];
  letter.provenance.lsn = Lsn::Parse(texts["lsn"]).value_or(Lsn{});
  const bool whole = (letter.operation || op == "m") &&
                     absl::SimpleAtoi(texts["xid"], &letter.provenance.xid) &&
                     absl::SimpleAtoi(texts["commit_time_us"], &letter.provenance.commit_time_us) &&
                     absl::Base64Unescape(texts["content_base64"], &letter.content);
  if (!whole) return malformed;
  return letter;
}

std::optional<std::string> LetterJoiner::Add(const EncodedRecord& record) {
  const std::pair<absl::string_view, absl::string_view> numbers =
      absl::StrSplit(FindHeader(record, "walpost.part").value_or(""), '/');
  int part = 0;
  int parts = 0;
  if (!absl::SimpleAtoi(numbers.first, &part) || !absl::SimpleAtoi(numbers.second, &parts))
    return std::nullopt;
  Unfinished& letter = partitions_[record.partition.value_or(0)];
  if (part == 1) letter = {std::string(record.key.value_or(""))};
  if (part != letter.parts + 1 || record.key.value_or("") != letter.key) return std::nullopt;
  absl::StrAppend(&letter.json, record.value.value_or(""));
  if (++letter.parts < parts) return std::nullopt;
  return std::exchange(letter, {}).json;
}

}  // namespace walpost
