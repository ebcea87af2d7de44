#include "walpost/catalog/config_stamp.h"

#include <functional>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/stable_hash.h"

namespace walpost {

bool ShapesStream(absl::string_view key) {
  constexpr absl::string_view kPrefixes[] = {"table.",           "schema.",       "column.",
                                             "skipped.",         "message.",      "transforms",
                                             "predicates",       "key.converter", "value.converter",
                                             "header.converter", "signal.data."};
  return absl::c_any_of(kPrefixes,
                        [&](absl::string_view prefix) { return absl::StartsWith(key, prefix); });
}

uint64_t DigestOfConfig(const Properties& config) {
  std::string text;
  for (const auto& [key, value] : config) {
    if (ShapesStream(key)) absl::StrAppend(&text, key, "=", value, "\n");
  }
  return StableHash(text);
}

}  // namespace walpost
