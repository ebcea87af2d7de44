#include "walpost/base/json_strings.h"

#include "absl/strings/numbers.h"
#include "walpost/base/status.h"

namespace walpost {

// NOLINTNEXTLINE(misc-no-recursion): a parsed document has a bounded depth.
Json ChangeStrings(const JsonValue& value,
                   absl::FunctionRef<std::string(absl::string_view)> change) {
  using enum JsonValue::Kind;
  if (value.kind == kString) return change(value.text);
  if (value.kind == kBoolean) return value.Boolean();
  if (const std::optional<int64_t> whole = value.Integer<int64_t>()) return *whole;
  if (const std::optional<uint64_t> large = value.Integer<uint64_t>()) return *large;
  if (double number = 0; value.kind == kNumber && absl::SimpleAtod(value.text, &number))
    return number;
  if (value.kind == kArray) {
    std::vector<Json> items;
    items.reserve(value.children.size());
    for (const JsonValue& item : value.children) items.push_back(ChangeStrings(item, change));
    return Json::Array(items);
  }
  if (value.kind != kObject) return {};
  Json::Members members;
  for (const JsonValue& member : value.children)
    members.emplace_back(member.name, ChangeStrings(member, change));
  return Json::Object(members);
}

Json ChangeStrings(const Json& json, absl::FunctionRef<std::string(absl::string_view)> change) {
  const absl::StatusOr<JsonValue> value = ParseJson(json.text());
  CHECK(value.ok());
  return ChangeStrings(*value, change);
}

}  // namespace walpost
