#include "walpost/base/json.h"

#include <rapidjson/memorystream.h>
#include <rapidjson/writer.h>

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace walpost {

std::string ValidUtf8(absl::string_view text) {
  std::string valid(text);
  for (size_t at = 0; at < text.size();) {
    rapidjson::MemoryStream rest(text.data() + at, text.size() - at);
    unsigned code_point = 0;
    if (rapidjson::UTF8<>::Decode(rest, &code_point)) {
      at += rest.Tell();
    } else {
      valid[at++] = '?';
    }
  }
  return valid;
}

Json::Json(absl::string_view text) {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer>(buffer).String(ValidUtf8(text));
  text_ = buffer.GetString();
}

Json::Json(double value) : text_(std::isfinite(value) ? absl::StrFormat("%.15g", value) : "null") {}

std::string Json::Indented() const {
  std::string out;
  size_t depth = 0;
  const auto new_line = [&] { absl::StrAppend(&out, "\n", std::string(2 * depth, ' ')); };
  const auto opens = [](char c) { return c == '{' || c == '['; };
  const auto closes = [](char c) { return c == '}' || c == ']'; };
  bool in_string = false;
  for (size_t i = 0; i < text_.size(); ++i) {
    const char c = text_[i];
    if (!in_string && closes(c) && !opens(text_[i - 1])) {
      --depth;
      new_line();
    }
    out += c;
    if (c == '\\') out += text_[++i];
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == ':') out += ' ';
    if (opens(c) && !closes(text_[i + 1])) ++depth;
    if (c == ',' || (opens(c) && !closes(text_[i + 1]))) new_line();
  }
  return out;
}

Json Json::Object(const Members& members) {
  Json object;
  object.text_ = "{";
  for (const auto& [name, value] : members) {
    absl::StrAppend(&object.text_, object.text_.size() > 1 ? "," : "", Json(name).text_, ":",
                    value.text_);
  }
  object.text_ += '}';
  return object;
}

Json Json::Array(const std::vector<Json>& items) {
  Json array;
  array.text_ = "[";
  for (const Json& item : items)
    absl::StrAppend(&array.text_, array.text_.size() > 1 ? "," : "", item.text_);
  array.text_ += ']';
  return array;
}

}  // namespace walpost
