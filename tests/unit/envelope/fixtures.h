// Types, columns and readable values for the envelope's tests.
#pragma once

#include <memory>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/model/table.h"
#include "walpost/model/value.h"

namespace walpost {

// A name that starts with an underscore is an array, as in PostgreSQL.
inline std::shared_ptr<const TypeInfo> TypeCalled(const std::string& name) {
  TypeInfo type{.name = name};
  if (absl::StartsWith(name, "_")) {
    type.kind = TypeInfo::Kind::kArray;
    type.base = TypeCalled(name.substr(1));
  }
  return std::make_shared<TypeInfo>(std::move(type));
}

inline std::string Show(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kNull:
      return "null";
    case Value::Kind::kBoolean:
      return value.boolean() ? "true" : "false";
    case Value::Kind::kInteger:
      return absl::StrCat(value.integer());
    case Value::Kind::kReal:
      return absl::StrCat(value.real());
    case Value::Kind::kText:
    case Value::Kind::kDocument:
      return absl::StrCat("'", absl::Utf8SafeCHexEscape(value.text()), "'");
    case Value::Kind::kItems:
      break;
  }
  const auto append = [](std::string* out, const Value& item) { *out += Show(item); };
  return absl::StrCat("[", absl::StrJoin(value.items(), " ", append), "]");
}

}  // namespace walpost
