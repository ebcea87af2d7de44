#include "walpost/base/json_reader.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

class TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
 public:
  using Kind = JsonValue::Kind;

  explicit TreeBuilder(size_t max_values) : max_values_(max_values) {}

  bool Null() { return Add(Kind::kNull, ""); }
  bool Bool(bool value) { return Add(Kind::kBoolean, value ? "true" : "false"); }
  bool RawNumber(const char* text, size_t size, bool) { return Add(Kind::kNumber, {text, size}); }
  bool String(const char* text, size_t size, bool) { return Add(Kind::kString, {text, size}); }
  bool Key(const char* text, size_t size, bool) {
    name_.assign(text, size);
    return true;
  }
  bool StartArray() { return Add(Kind::kArray, ""); }
  bool StartObject() { return Add(Kind::kObject, ""); }
  bool EndArray(size_t) { return End(); }
  bool EndObject(size_t) { return End(); }

  JsonValue root;
  std::string exceeded;  // The limit that stopped the reading.

 private:
  bool Add(Kind kind, absl::string_view text) {
    if (open_.size() > kMaxDocumentDepth) {
      exceeded =
          absl::StrCat("it is nested deeper than the limit of ", kMaxDocumentDepth, " levels");
    } else if (++values_ > max_values_) {
      exceeded = absl::StrCat("it holds more than the limit of ", max_values_, " values");
    }
    JsonValue& value = open_.empty() ? root : open_.back()->children.emplace_back();
    value = {kind, std::exchange(name_, ""), std::string(text)};
    if (kind >= Kind::kArray) open_.push_back(&value);
    return exceeded.empty();
  }

  bool End() {
    open_.pop_back();
    return true;
  }

  size_t max_values_;
  size_t values_ = 0;
  std::string name_;
  std::vector<JsonValue*> open_;
};

}  // namespace

const JsonValue* JsonValue::Find(absl::string_view member) const {
  const auto found = std::find_if(children.rbegin(), children.rend(),
                                  [&](const JsonValue& child) { return child.name == member; });
  return found == children.rend() ? nullptr : &*found;
}

std::string JsonValue::Text(absl::string_view member) const {
  const JsonValue* value = Find(member);
  return value == nullptr ? "" : std::string(absl::StripAsciiWhitespace(value->text));
}

std::optional<bool> JsonValue::Boolean() const {
  return kind == Kind::kBoolean ? std::optional(text == "true") : std::nullopt;
}

std::optional<std::string> JsonValue::String() const {
  return kind == Kind::kString ? std::optional(text) : std::nullopt;
}

absl::StatusOr<JsonValue> ParseJson(absl::string_view text, JsonDialect dialect) {
  constexpr unsigned kStrict =
      rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag;
  constexpr unsigned kLax =
      kStrict | rapidjson::kParseCommentsFlag | rapidjson::kParseTrailingCommasFlag;
  rapidjson::MemoryStream bytes(text.data(), text.size());
  rapidjson::EncodedInputStream<rapidjson::UTF8<>, rapidjson::MemoryStream> stream(bytes);
  rapidjson::Reader reader;
  TreeBuilder builder(dialect.max_values);
  const rapidjson::ParseResult result = dialect.hand_written
                                            ? reader.Parse<kLax>(stream, builder)
                                            : reader.Parse<kStrict>(stream, builder);
  if (!builder.exceeded.empty()) return absl::InvalidArgumentError(builder.exceeded);
  if (!result.IsError()) return std::move(builder.root);
  const absl::string_view before = text.substr(0, result.Offset());
  return absl::InvalidArgumentError(absl::StrCat("it is not valid JSON, on line ",
                                                 1 + std::count(before.begin(), before.end(), '\n'),
                                                 ": ", rapidjson::GetParseError_En(result.Code())));
}

}  // namespace walpost
