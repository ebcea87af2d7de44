#include "walpost/model/same_value.h"

#include <algorithm>
#include <bit>

namespace walpost {

bool SameValue(const Value& a, const Value& b) {
  if (a.kind() != b.kind()) return false;
  switch (a.kind()) {
    case Value::Kind::kNull:
      return true;
    case Value::Kind::kBoolean:
    case Value::Kind::kInteger:
      return a.integer() == b.integer();
    case Value::Kind::kReal:
      return std::bit_cast<uint64_t>(a.real()) == std::bit_cast<uint64_t>(b.real());
    case Value::Kind::kText:
    case Value::Kind::kDocument:
      return a.text() == b.text();
    case Value::Kind::kItems:
      break;
  }
  return std::equal(a.items().begin(), a.items().end(), b.items().begin(), b.items().end(),
                    SameValue);
}

}  // namespace walpost
