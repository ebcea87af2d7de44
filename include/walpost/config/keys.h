// What walpost does with each connector key. docs/reference/configuration.md shows the same list.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace walpost {

enum class KeySupport { kHonoured, kWithoutEffect, kRefused };

struct KeyRule {
  absl::string_view key;  // A final "*" stands for any text.
  KeySupport support;
  // The values, apart from the empty one, that ask for nothing, separated by "|".
  absl::string_view neutral_values;
  absl::string_view cure;  // For a refused key.
};

const std::vector<KeyRule>& KeyRules();

// The rule with that key, or else with the longest pattern that matches. Null for an unknown key.
const KeyRule* FindKeyRule(absl::string_view key);

// Whether walpost may leave this value unapplied without changing what the config means.
bool IsNeutral(const KeyRule& rule, absl::string_view value);

// Whether the key's value must never be shown.
bool IsSecretKey(absl::string_view key);

// Whether ${name} in the key's value is for a transform to fill in, and not a variable.
bool TakesGroupReferences(absl::string_view key);

}  // namespace walpost
