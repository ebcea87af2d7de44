// An Avro schema, read from its text.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace walpost {

struct AvroType {
  enum class Kind {
    kNull,
    kBoolean,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kBytes,
    kString,
    kArray,
    kMap,
    kRecord,
    kEnum,
    kFixed,
    kUnion,
    kReference,  // A name that another schema defines.
  };

  // A record's field, an enum's symbol, a union's branch, or the items of an array or a map.
  struct Member {
    std::string name;
    const AvroType* type = nullptr;
    std::string default_json = {};  // Empty if it has no default.
  };

  Kind kind = Kind::kNull;
  std::string name = {};  // In full.
  std::vector<Member> members = {};
  std::optional<int> scale = std::nullopt;  // Of a decimal.
  std::string logical_type = {};
  std::string connect_name = {};
};

absl::string_view AvroKindName(AvroType::Kind kind);

// Whether Avro's rules let a reader of one kind take what was written as the other.
bool IsPromotable(AvroType::Kind written, AvroType::Kind read);

// The pointer keeps all the inner types, which may form cycles. Errors do not quote the text.
absl::StatusOr<std::shared_ptr<const AvroType>> ParseAvroSchema(absl::string_view text);

// Which field makes the two schemas incompatible, in either direction. Empty if none is found.
std::string FindBreakingChange(const AvroType& before, const AvroType& after);

}  // namespace walpost
