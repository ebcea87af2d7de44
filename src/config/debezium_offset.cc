#include "walpost/config/debezium_offset.h"

#include <unistd.h>

#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

constexpr size_t kMaxOffsetFileBytes = size_t{16} << 20;
constexpr char kSerializedNull[] = "aced000570";  // Java's, in hexadecimal.

// Older workers wrap keys and values in JsonConverter's schema envelope. Null if it is not JSON.
JsonValue ParseOffsetJson(absl::string_view text) {
  const JsonValue root = ParseJson(text).value_or(JsonValue());
  const JsonValue* payload = root.Find("payload");
  return payload != nullptr ? *payload : root;
}

bool IsSnapshotFinished(const JsonValue& offset) {
  if (offset.Text("snapshot_completed") == "true" || offset.Text("last_snapshot_record") == "true")
    return true;
  const std::string snapshot = absl::AsciiStrToLower(offset.Text("snapshot"));
  // The last two kinds are taken on request, once the first snapshot is over.
  return offset.Find("snapshot") == nullptr || snapshot == "false" || snapshot == "incremental" ||
         snapshot == "blocking";
}

std::vector<DebeziumOffset::Unfinished> ReadUnfinished(const JsonValue& offset) {
  const std::string key = "incremental_snapshot_collections";
  std::vector<DebeziumOffset::Unfinished> tables;
  if (offset.Text(key).empty()) return tables;
  const JsonValue list = ParseJson(offset.Text(key)).value_or(JsonValue());
  const std::string id = offset.Text("incremental_snapshot_correlation_id");
  if (list.kind == JsonValue::Kind::kArray) {
    for (const JsonValue& entry : list.children) {
      const std::string own_id = entry.Text(key + "_correlation_id");
      tables.push_back({entry.Text(key + "_id"), entry.Text(key + "_additional_condition"),
                        entry.Text(key + "_surrogate_key"), own_id.empty() ? id : own_id});
    }
  } else {
    // Before version 2.0 it was a list of names.
    for (const absl::string_view name : absl::StrSplit(offset.Text(key), ','))
      tables.push_back({.table = std::string(name), .signal_id = id});
  }
  // The offset of a table's last row still lists that table.
  const std::string last_sent = offset.Text("incremental_snapshot_primary_key");
  if (!tables.empty() && !last_sent.empty() && last_sent != kSerializedNull &&
      last_sent == offset.Text("incremental_snapshot_maximum_key"))
    tables.erase(tables.begin());
  return tables;
}

// Reads the one shape of Java's serialisation that the offset file has: HashMap<byte[], byte[]>.
class SerializedMap {
 public:
  explicit SerializedMap(absl::string_view bytes) : rest_(bytes) {}

  // Returns the number of entries.
  std::optional<uint32_t> ReadHeader() {
    // The class's name, version and two fields, then the fields' values and the bucket count.
    constexpr char kStart[] = "\xAC\xED\x00\x05sr\x00\x11java.util.HashMap";
    if (!absl::ConsumePrefix(&rest_, absl::string_view(kStart, sizeof kStart - 1))) return {};
    if (!SkipPast("thresholdxp") || !Take(8) || !absl::ConsumePrefix(&rest_, "w\x08")) return {};
    return Take(4) ? ReadSize() : std::nullopt;
  }

  // Java's null is read as an empty array.
  std::optional<absl::string_view> ReadArray() {
    if (absl::ConsumePrefix(&rest_, "p")) return absl::string_view();
    // The first array describes its class, and the others refer back to that.
    const bool known = absl::ConsumePrefix(&rest_, "ur")
                           ? SkipPast("xp")
                           : absl::ConsumePrefix(&rest_, "uq") && Take(4);
    const std::optional<uint32_t> size = known ? ReadSize() : std::nullopt;
    return size ? Take(*size) : std::nullopt;
  }

 private:
  std::optional<absl::string_view> Take(size_t size) {
    if (size > rest_.size()) return {};
    const absl::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  bool SkipPast(absl::string_view mark) {
    const size_t at = rest_.find(mark);
    return at != absl::string_view::npos && Take(at + mark.size());
  }

  std::optional<uint32_t> ReadSize() {
    const std::optional<absl::string_view> bytes = Take(4);
    if (!bytes) return {};
    uint32_t size = 0;
    for (const char byte : *bytes) size = size << 8 | static_cast<uint8_t>(byte);
    return size;
  }

  absl::string_view rest_;
};

absl::StatusOr<std::optional<DebeziumOffset>> FindStoredOffset(absl::string_view bytes,
                                                               const Settings& settings) {
  const absl::Status damaged = absl::InvalidArgumentError(
      "it is damaged, or is not an offset file of Kafka Connect or Debezium Server");
  SerializedMap map(bytes);
  const std::optional<uint32_t> entries = map.ReadHeader();
  if (!entries) return damaged;
  std::optional<DebeziumOffset> offset;
  for (uint32_t i = 0; i < *entries; ++i) {
    const std::optional<absl::string_view> key = map.ReadArray();
    const std::optional<absl::string_view> value = map.ReadArray();
    if (!key || !value) return damaged;
    if (value->empty() || !IsDebeziumOffsetKey(*key, settings)) continue;
    if (offset) {
      return absl::InvalidArgumentError(
          "several connectors in it have this `topic.prefix`; set `name` to the one to take over");
    }
    ASSIGN_OR_RETURN(offset, ParseDebeziumOffset(*value));
  }
  return offset;
}

}  // namespace

bool IsDebeziumOffsetKey(absl::string_view key, const Settings& settings) {
  const JsonValue parts = ParseOffsetJson(key);
  if (parts.kind != JsonValue::Kind::kArray || parts.children.size() != 2) return false;
  const std::string& name = settings.debezium_offsets.connector_name;
  const JsonValue* server = parts.children[1].Find("server");
  return server != nullptr && server->String() == settings.topic_prefix &&
         (name.empty() || parts.children[0].String() == name);
}

absl::StatusOr<DebeziumOffset> ParseDebeziumOffset(absl::string_view value) {
  return ReadDebeziumOffset(ParseOffsetJson(value));
}

absl::StatusOr<DebeziumOffset> ReadDebeziumOffset(const JsonValue& stored) {
  // `lsn` and `lsn_proc` are rows' positions, which are not in commit order.
  const JsonValue* commit = stored.Find("lsn_commit");
  const std::optional<uint64_t> lsn =
      commit != nullptr ? commit->Integer<uint64_t>() : std::nullopt;
  if (commit != nullptr ? !lsn : stored.Find("lsn") == nullptr) {
    return absl::InvalidArgumentError(
        "the stored offset is not one of Debezium's PostgreSQL connector: it has no valid LSN");
  }
  DebeziumOffset offset;
  offset.snapshot_finished = IsSnapshotFinished(stored);
  offset.unfinished = ReadUnfinished(stored);
  offset.commit_lsn = Lsn{lsn.value_or(0)};
  return offset;
}

absl::StatusOr<std::optional<DebeziumOffset>> ReadDebeziumOffsetFile(const Settings& settings) {
  const std::string& path = settings.debezium_offsets.file;
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) return std::nullopt;
  ASSIGN_OR_RETURN(const std::string bytes, ReadBinaryFile(path, kMaxOffsetFileBytes));
  if (bytes.empty()) return std::nullopt;
  absl::StatusOr<std::optional<DebeziumOffset>> offset = FindStoredOffset(bytes, settings);
  if (!offset.ok()) return Annotate(offset.status(), absl::StrCat("offset file ", path));
  return offset;
}

}  // namespace walpost
