#pragma once

#include <memory>

#include "walpost/envelope/envelope.h"
#include "walpost/pipeline/metadata_headers.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/pipeline/route.h"

namespace walpost {

// Never fails: where the table does not suit the config, the plan's changes do. The other arguments
// must outlive the plan.
std::unique_ptr<Plan> CompileTable(const Table& table, RouteContext& context, Envelope& envelope,
                                   MetadataHeaders& metadata);

// Runs the records of a change or a message, which counts in its transaction only if it is sent.
Output RunCounted(const Records& records, Route& route, Envelope& envelope);

// Why an event has no dead letter, when the transforms hide members of `what` and it has none.
absl::Status CannotRedact(absl::string_view what);

}  // namespace walpost
