#pragma once

#include "walpost/config/connector_file.h"

namespace walpost {

// Moves the connector's keys and words from the names of older Debezium versions to today's, with
// a warning for each. Where both names are written, today's wins.
void RenameOldKeys(RawConfig& raw);

}  // namespace walpost
