#include "walpost/config/debezium_offset.h"

#include <unistd.h>

#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "rapidjson/document.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

constexpr size_t kMaxOffsetFileBytes = size_t{16} << 20;

const rapidjson::Value* OffsetMember(const rapidjson::Value& object, const char* name) {
  if (!object.IsObject()) return nullptr;
  const auto member = object.FindMember(name);
  return member == object.MemberEnd() ? nullptr : &member->value;
}

// Older workers wrap keys and values in JsonConverter's schema envelope. Null if it is not JSON.
const rapidjson::Value& ParseOffsetJson(absl::string_view text, rapidjson::Document& document) {
  document.Parse<rapidjson::kParseIterativeFlag>(text.data(), text.size());
  const rapidjson::Value* payload = OffsetMember(document, "payload");
  return payload != nullptr ? *payload : document;
}

bool IsSnapshotFinished(const rapidjson::Value& offset) {
  for (const char* name : {"snapshot_completed", "last_snapshot_record"}) {
    const rapidjson::Value* flag = OffsetMember(offset, name);
    if (flag != nullptr && flag->IsTrue()) return true;
  }
  const rapidjson::Value* snapshot = OffsetMember(offset, "snapshot");
  if (snapshot == nullptr || snapshot->IsFalse()) return true;
  // These kinds are taken on request, once the first snapshot is over.
  return snapshot->IsString() && (absl::EqualsIgnoreCase(snapshot->GetString(), "incremental") ||
                                  absl::EqualsIgnoreCase(snapshot->GetString(), "blocking"));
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
  rapidjson::Document document;
  const rapidjson::Value& parts = ParseOffsetJson(key, document);
  if (!parts.IsArray() || parts.Size() != 2) return false;
  const std::string& name = settings.debezium_offsets.connector_name;
  const rapidjson::Value* server = OffsetMember(parts[1], "server");
  return server != nullptr && *server == settings.topic_prefix &&
         (name.empty() || parts[0] == name);
}

absl::StatusOr<DebeziumOffset> ParseDebeziumOffset(absl::string_view value) {
  rapidjson::Document document;
  const rapidjson::Value& stored = ParseOffsetJson(value, document);
  const rapidjson::Value* commit = OffsetMember(stored, "lsn_commit");
  if (commit != nullptr ? !commit->IsUint64() : OffsetMember(stored, "lsn") == nullptr) {
    return absl::InvalidArgumentError(
        "the stored offset is not one of Debezium's PostgreSQL connector: it has no valid LSN");
  }
  DebeziumOffset offset;
  offset.snapshot_finished = IsSnapshotFinished(stored);
  // `lsn` and `lsn_proc` are rows' positions, which are not in commit order.
  if (commit != nullptr) offset.commit_lsn = Lsn{commit->GetUint64()};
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
