// The JSON of the position topic. Each type lists its members once, for writing and for reading.
#include <rapidjson/document.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <type_traits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/position/position.h"

namespace walpost {
namespace {

constexpr uint32_t kFormatVersion = 1;
constexpr char kPositionKey[] = "position";
constexpr char kHeldKey[] = "held";
constexpr char kGapKey[] = "gap";
constexpr char kConsentKeyPrefix[] = "skip ";

template <typename Format>
void Members(Format& format, Witness& witness) {
  format("commit_lsn", witness.commit_lsn);
  format("xid", witness.xid);
  format("commit_time_us", witness.commit_time_us);
}

template <typename Format>
void Members(Format& format, PublishedTable& table) {
  format("name", table.name);
  format("membership", table.membership);
}

template <typename Format>
void Members(Format& format, PublicationRecord& publication) {
  format("name", publication.name);
  format("oid", publication.oid);
  format("operations", publication.operations);
  format("filter", publication.filter);
  format("tables", publication.tables);
}

template <typename Format>
void Members(Format& format, Position& position) {
  format("generation", position.generation);
  format("retired", position.retired);
  format("system_id", position.system_id);
  format("database", position.database);
  format("slot", position.slot);
  format("timeline", position.timeline);
  format("timeline_start", position.timeline_start);
  format("lsn", position.cursor.lsn);
  format("last_transaction", position.cursor.last);
  format("changes_done", position.cursor.changes_done);
  format("snapshot_pending", position.snapshot_pending);
  format("snapshot_tables", position.snapshot_tables);
  if (format.Has("polled", position.polled)) format("polled", position.polled);
  if (format.Has("unsent_until_us", position.unsent_until_us != 0))
    format("unsent_until_us", position.unsent_until_us);
  format("publication", position.publication);
}

template <typename Format>
void Members(Format& format, HeldEvent& held) {
  format("commit_lsn", held.event.commit_lsn);
  format("number", held.event.number);
  format("id", held.id);
  format("cause", held.cause);
}

template <typename Format>
void Members(Format& format, GapNote& note) {
  format("generation", note.generation);
  format("unreadable", note.unreadable);
  format("cause", note.cause);
}

class EntryWriter {
 public:
  template <typename T>
  static JournalEntry Write(std::string key, T entry) {
    EntryWriter writer;
    writer.json_.StartObject();
    writer.json_.Key("version");
    writer.json_.Uint(kFormatVersion);
    Members(writer, entry);
    writer.json_.EndObject();
    return {std::move(key), std::string(writer.buffer_.GetString(), writer.buffer_.GetSize())};
  }

  // Whether a member that is left out while it is unset is there.
  bool Has(const char* /*name*/, bool is_set) const { return is_set; }

  template <typename T>
  void operator()(const char* name, T& member) {
    json_.Key(name);
    Put(member);
  }

 private:
  template <typename T>
  void Put(T& member) {
    if constexpr (std::is_same_v<T, bool>) {
      json_.Bool(member);
    } else if constexpr (std::is_signed_v<T>) {
      json_.Int64(member);
    } else if constexpr (std::is_unsigned_v<T>) {
      json_.Uint64(member);
    } else {
      json_.StartObject();
      Members(*this, member);
      json_.EndObject();
    }
  }
  template <typename T>
  void Put(std::vector<T>& items) {
    json_.StartArray();
    for (T& item : items) Put(item);
    json_.EndArray();
  }
  void Put(std::string& text) { json_.String(text); }
  void Put(Lsn& lsn) { json_.String(lsn.ToString()); }

  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> json_{buffer_};
};

class EntryReader {
 public:
  template <typename T>
  static bool Get(const rapidjson::Value& json, T& member) {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      if (json.Is<T>()) member = json.Get<T>();
      return json.Is<T>();
    } else {
      EntryReader reader(json);
      if (reader.whole_) Members(reader, member);
      return reader.whole_;
    }
  }
  template <typename T>
  static bool Get(const rapidjson::Value& json, std::vector<T>& items) {
    if (!json.IsArray()) return false;
    for (const rapidjson::Value& item : json.GetArray()) {
      if (!Get(item, items.emplace_back())) return false;
    }
    return true;
  }
  static bool Get(const rapidjson::Value& json, Lsn& lsn) {
    const std::optional<Lsn> parsed = json.IsString() ? Lsn::Parse(json.GetString()) : std::nullopt;
    lsn = parsed.value_or(Lsn{});
    return parsed.has_value();
  }

  bool Has(const char* name, bool /*is_set*/) const { return object_.HasMember(name); }

  template <typename T>
  void operator()(const char* name, T& member) {
    const auto found = object_.FindMember(name);
    whole_ = whole_ && found != object_.MemberEnd() && Get(found->value, member);
  }

 private:
  explicit EntryReader(const rapidjson::Value& object)
      : object_(object), whole_(object.IsObject()) {}

  const rapidjson::Value& object_;
  bool whole_;
};

struct VersionMember {
  uint32_t version = 0;
};

template <typename Format>
void Members(Format& format, VersionMember& member) {
  format("version", member.version);
}

bool AddEntry(absl::string_view key, const rapidjson::Value& json, Journal& journal) {
  if (key == kHeldKey) return EntryReader::Get(json, journal.held.emplace());
  if (key == kGapKey) return EntryReader::Get(json, journal.gap.emplace());
  if (absl::StartsWith(key, kConsentKeyPrefix))
    return EntryReader::Get(json, journal.consents.emplace_back());
  Position position;
  if (key != kPositionKey || !EntryReader::Get(json, position)) return false;
  if (!journal.position || position.Supersedes(*journal.position))
    journal.position = std::move(position);
  return true;
}

}  // namespace

JournalEntry PositionEntry(const Position& position) {
  return EntryWriter::Write(kPositionKey, position);
}

JournalEntry HeldEntry(const HeldEvent& held) { return EntryWriter::Write(kHeldKey, held); }

JournalEntry ConsentEntry(const HeldEvent& held) {
  return EntryWriter::Write(kConsentKeyPrefix + held.event.ToString(), held);
}

JournalEntry GapEntry(const GapNote& note) { return EntryWriter::Write(kGapKey, note); }

absl::Status Journal::Add(absl::string_view key, absl::string_view value) {
  rapidjson::Document json;
  json.Parse<rapidjson::kParseIterativeFlag>(std::string(value));
  VersionMember format;
  const bool has_version = !json.HasParseError() && EntryReader::Get(json, format);
  if (has_version && format.version > kFormatVersion) {
    return absl::DataLossError(absl::StrCat("the position topic holds a record of format version ",
                                            format.version, ", and this walpost reads up to ",
                                            kFormatVersion, "; upgrade walpost"));
  }
  if (has_version && AddEntry(key, json, *this)) return absl::OkStatus();
  return absl::DataLossError(
      "the position topic holds a record that walpost did not write; set walpost.position.topic to "
      "a topic that nothing else uses");
}

}  // namespace walpost
