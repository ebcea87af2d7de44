#pragma once

#include "walpost/cli/output.h"
#include "walpost/ops/shadow.h"

namespace walpost {

Rendering Render(const ShadowReport& report);

int ShadowCommand(const ConfigSources& sources, const ShadowArguments& arguments, Format format,
                  const Clock& clock);

}  // namespace walpost
