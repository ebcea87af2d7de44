#pragma once

#include "walpost/cli/output.h"
#include "walpost/ops/init.h"

namespace walpost {

// As text, the config goes to standard output. Standard error then is a script for psql, notes
// included.
int InitCommand(const InitArguments& arguments, Format format, const Clock& clock);

}  // namespace walpost
