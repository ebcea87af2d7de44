// Debezium Server's application.properties, in the terms of a connector and its worker.
#pragma once

#include "absl/status/statusor.h"
#include "walpost/config/connector_file.h"

namespace walpost {

bool IsDebeziumServerConfig(const Properties& properties);

// As in Debezium Server, DEBEZIUM_* environment variables win over `file`, and ${NAME:default} is
// expanded. `overrides` are keys of the same kind that win over both. A variable that has no value
// is left as a reference to the env provider.
absl::StatusOr<RawConfig> TranslateDebeziumServer(const Properties& file,
                                                  const Properties& overrides);

}  // namespace walpost
