// The JSON of the position topic. Each stored type lists its members once, for writing and for
// reading, in a function `template <typename Format> void Members(Format&, Type&)`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/json.h"
#include "walpost/base/json_reader.h"
#include "walpost/base/lsn.h"

namespace walpost {

// Version 2 has a catalog, in place of the publication in the position, and snapshot jobs.
inline constexpr uint32_t kJournalVersion = 2;

// The catalog's records.
inline constexpr char kCatalogKey[] = "catalog";
inline constexpr char kTableKeyPrefix[] = "table ";

class RecordWriter {
 public:
  template <typename T>
  static std::string Write(T record) {
    RecordWriter writer;
    writer.members_.emplace_back("version", kJournalVersion);
    Members(writer, record);
    return Json::Object(writer.members_).text();
  }

  template <typename T>
  void operator()(const char* name, T& member) {
    members_.emplace_back(name, Put(member));
  }
  // For a member that is left out while it has its default value.
  template <typename T>
  void Optional(const char* name, T& member) {
    if (!(member == T{})) (*this)(name, member);
  }

 private:
  template <typename T>
  static Json Put(T& member) {
    if constexpr (std::is_enum_v<T>) {
      return static_cast<int>(member);
    } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::string>) {
      return member;
    } else {
      RecordWriter writer;
      Members(writer, member);
      return Json::Object(writer.members_);
    }
  }
  template <typename T>
  static Json Put(std::vector<T>& items) {
    std::vector<Json> array;
    array.reserve(items.size());
    for (T& item : items) array.push_back(Put(item));
    return Json::Array(array);
  }
  static Json Put(Lsn& lsn) { return lsn.ToString(); }

  Json::Members members_;
};

class RecordReader {
 public:
  // A record that cannot be read is a gap, and never passed over: it may be the position.
  template <typename T>
  static absl::Status Read(absl::string_view text, T& record) {
    const absl::StatusOr<JsonValue> json = Parse(text);
    if (!json.ok()) return json.status();
    return Get(*json, record) ? absl::OkStatus() : Foreign();
  }
  static absl::Status Foreign();

  template <typename T>
  void operator()(const char* name, T& member) {
    const JsonValue* found = object_.Find(name);
    whole_ = whole_ && found != nullptr && Get(*found, member);
  }
  template <typename T>
  void Optional(const char* name, T& member) {
    if (object_.Find(name) != nullptr) (*this)(name, member);
  }

 private:
  explicit RecordReader(const JsonValue& object)
      : object_(object), whole_(object.kind == JsonValue::Kind::kObject) {}

  static absl::StatusOr<JsonValue> Parse(absl::string_view text);

  template <typename T, typename Found>
  static bool Take(const std::optional<Found>& found, T& member) {
    if (found) member = static_cast<T>(*found);
    return found.has_value();
  }
  template <typename T>
  static bool Get(const JsonValue& json, T& member) {
    if constexpr (std::is_enum_v<T>) {
      return Take(json.Integer<int>(), member);
    } else if constexpr (std::is_integral_v<T>) {
      return Take(json.Integer<T>(), member);
    } else {
      RecordReader reader(json);
      if (reader.whole_) Members(reader, member);
      return reader.whole_;
    }
  }
  template <typename T>
  static bool Get(const JsonValue& json, std::vector<T>& items) {
    if (json.kind != JsonValue::Kind::kArray) return false;
    for (const JsonValue& item : json.children) {
      if (!Get(item, items.emplace_back())) return false;
    }
    return true;
  }
  static bool Get(const JsonValue& json, bool& member) { return Take(json.Boolean(), member); }
  static bool Get(const JsonValue& json, std::string& text) { return Take(json.String(), text); }
  static bool Get(const JsonValue& json, Lsn& lsn) {
    return Take(Lsn::Parse(json.String().value_or("")), lsn);
  }

  const JsonValue& object_;
  bool whole_;
};

}  // namespace walpost
