#include "walpost/scratch/names.h"

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "walpost/base/stable_hash.h"

namespace walpost {
namespace {

// An id has three parts of this many hexadecimal digits.
constexpr size_t kPartDigits = 6;

std::string IdPart(uint64_t bits) {
  return absl::StrFormat("%06x", (bits ^ bits >> 32) & 0xffffff);
}

}  // namespace

ScratchNames::ScratchNames(absl::string_view connector, uint32_t random)
    : id_(IdPart(StableHash(connector)) + IdPart(random)) {
  id_ += IdPart(StableHash(id_));
}

std::optional<ScratchNames> ScratchNames::OfId(absl::string_view id) {
  if (id.size() != 3 * kPartDigits ||
      id.substr(2 * kPartDigits) != IdPart(StableHash(id.substr(0, 2 * kPartDigits)))) {
    return std::nullopt;
  }
  ScratchNames names;
  names.id_ = std::string(id);
  return names;
}

std::optional<ScratchNames> ScratchNames::OfSqlName(absl::string_view name) {
  return absl::ConsumePrefix(&name, kSqlPrefix) ? OfId(name) : std::nullopt;
}

std::optional<ScratchNames> ScratchNames::OfTopic(absl::string_view topic) {
  std::optional<ScratchNames> names =
      OfId(absl::StripPrefix(topic, kTopicPrefix).substr(0, 3 * kPartDigits));
  if (names && topic != names->events_topic() && topic != names->position_topic()) names.reset();
  return names;
}

bool ScratchNames::IsOf(absl::string_view connector) const {
  return absl::StartsWith(id_, IdPart(StableHash(connector)));
}

}  // namespace walpost
