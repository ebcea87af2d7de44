#include "walpost/engine/dead_letter.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/ports/record_sink.h"

namespace walpost {
namespace {

using LetterWriter = rapidjson::Writer<rapidjson::StringBuffer>;

constexpr int kLetterVersion = 1;

std::string WriteLetter(const char* operation, const Provenance& provenance,
                        absl::FunctionRef<void(LetterWriter&)> members) {
  rapidjson::StringBuffer buffer;
  LetterWriter json(buffer);
  json.StartObject();
  json.Key("version");
  json.Int(kLetterVersion);
  json.Key("op");
  json.String(operation);
  json.Key("lsn");
  json.String(provenance.lsn.ToString());
  json.Key("xid");
  json.Uint(provenance.xid);
  json.Key("commit_time_us");
  json.Int64(provenance.commit_time_us);
  members(json);
  json.EndObject();
  return {buffer.GetString(), buffer.GetSize()};
}

void WriteRow(LetterWriter& json, const char* name, const Plan& plan, std::span<const Cell> row) {
  if (row.empty()) return;
  json.Key(name);
  json.StartObject();
  for (const KeptCell& cell : plan.Keep(row)) {
    json.String(cell.column);
    cell.text ? json.String(*cell.text) : json.Null();
  }
  json.EndObject();
}

}  // namespace

std::string DescribeChange(const Table& table, const Plan& plan, const Change& change,
                           const Provenance& provenance) {
  constexpr const char* kOperations[] = {"r", "c", "u", "d", "t"};
  return WriteLetter(kOperations[static_cast<int>(change.operation)], provenance,
                     [&](LetterWriter& json) {
                       json.Key("schema");
                       json.String(table.schema);
                       json.Key("table");
                       json.String(table.name);
                       WriteRow(json, "before", plan, change.before);
                       WriteRow(json, "after", plan, change.after);
                     });
}

std::string DescribeMessage(const LogicalMessage& message, const Provenance& provenance) {
  return WriteLetter("m", provenance, [&](LetterWriter& json) {
    json.Key("prefix");
    json.String(std::string(message.prefix));
    json.Key("content_base64");
    json.String(absl::Base64Escape(message.content));
  });
}

absl::Status SplitDeadLetter(const DeadLetter& letter, const Settings& settings, size_t limit_bytes,
                             absl::FunctionRef<absl::Status(const EncodedRecord&)> send) {
  constexpr size_t kPartNumberBytes = 64;
  constexpr size_t kSmallestPartBytes = 256;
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
  // With less room than this the sink refuses the first part, and the event stays held.
  const size_t part_bytes =
      std::max(limit_bytes, overhead_bytes + kSmallestPartBytes) - overhead_bytes;
  const size_t parts = (letter.value.size() + part_bytes - 1) / part_bytes;
  for (size_t part = 0; part < parts; ++part) {
    const std::string number = absl::StrCat(part + 1, "/", parts);
    headers.back().value = number;
    record.value = absl::string_view(letter.value).substr(part * part_bytes, part_bytes);
    RETURN_IF_ERROR(send(record));
  }
  return absl::OkStatus();
}

}  // namespace walpost
