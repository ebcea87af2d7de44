#include "walpost/engine/dead_letter.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/ports/record_sink.h"

namespace walpost {
namespace {

constexpr int kLetterVersion = 1;

std::string WriteLetter(const char* operation, const Provenance& provenance,
                        Json::Members members) {
  members.insert(members.begin(), {{"version", kLetterVersion},
                                   {"op", operation},
                                   {"lsn", provenance.lsn.ToString()},
                                   {"xid", provenance.xid},
                                   {"commit_time_us", provenance.commit_time_us}});
  return Json::Object(members).text();
}

Json RowJson(const Plan& plan, std::span<const Cell> row) {
  Json::Members members;
  for (const KeptCell& cell : plan.Keep(row)) {
    // A JSON string cannot hold bytes that are not UTF-8.
    members.emplace_back(
        cell.column, cell.is_bytes
                         ? Json::Object({{"base64", absl::Base64Escape(cell.text.value_or(""))}})
                         : Json(cell.text));
  }
  return Json::Object(members);
}

}  // namespace

std::string DescribeChange(const Table& table, const Plan& plan, const Change& change,
                           const Provenance& provenance) {
  constexpr const char* kOperations[] = {"r", "c", "u", "d", "t"};
  Json::Members members = {{"schema", table.schema}, {"table", table.name}};
  if (!change.before.empty()) members.emplace_back("before", RowJson(plan, change.before));
  if (!change.after.empty()) members.emplace_back("after", RowJson(plan, change.after));
  return WriteLetter(kOperations[static_cast<int>(change.operation)], provenance,
                     std::move(members));
}

std::string DescribeMessage(const LogicalMessage& message, const Provenance& provenance) {
  return WriteLetter(
      "m", provenance,
      {{"prefix", message.prefix}, {"content_base64", absl::Base64Escape(message.content)}});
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
