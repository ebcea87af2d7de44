// The shapes in which people keep a connector's config.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/config/document.h"
#include "walpost/config/options.h"

namespace walpost {

// A config on its way to becoming Settings.
struct RawConfig {
  Properties connector;
  Properties worker;
  // The name in the key of Debezium's offset, where that is not the connector's `name`.
  std::optional<std::string> offset_name;
  std::vector<std::string> warnings;
};

// A map's members as keys and values. A null is left out, and a list is joined with commas.
absl::StatusOr<Properties> FlattenConfig(const JsonValue& map);

// Reads Connect's REST JSON, flat JSON, Java properties or a Strimzi KafkaConnector. `file_name`
// only helps to tell YAML from properties.
absl::StatusOr<RawConfig> ParseConnectorFile(absl::string_view text, absl::string_view file_name);

}  // namespace walpost
