// Each command's data as text and as JSON. No I/O.
#pragma once

#include <optional>
#include <string>

#include "walpost/cli/output.h"
#include "walpost/monitor/slot_reports.h"
#include "walpost/ops/backfill.h"
#include "walpost/ops/drop.h"
#include "walpost/ops/outbox_commands.h"
#include "walpost/ops/recovery.h"
#include "walpost/ops/report.h"
#include "walpost/ops/status.h"

namespace walpost {

Rendering Render(const Report& report, bool shows_payload);
Rendering Render(const StatusReport& report, const std::optional<AssessedSlot>& slot);
Rendering Render(const SlotsReport& report);

Rendering Render(const VerifyOutcome& outcome);
Rendering Render(const ReplayOutcome& outcome);
Rendering Render(const PruneOutcome& outcome);
Rendering Render(const BackfillOutcome& outcome);

Rendering Render(const RecoveryChoices& choices);
Rendering Render(const Recovery& recovery);
Rendering RenderDecided(const HeldEvent& held);
Rendering RenderSkipped(const HeldEvent& held, const std::string& dead_letter_topic);
Rendering Render(const Retirement& plan);
Rendering RenderRetired(const std::string& connector);

}  // namespace walpost
