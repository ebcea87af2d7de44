#pragma once

#include "walpost/base/json.h"
#include "walpost/engine/dispatcher.h"
#include "walpost/pipeline/pipeline.h"

namespace walpost {

// The outbox row's type column, or else what kind of change it is. It borrows from the event.
absl::string_view TypeOf(const Event& event);

// What a log line says of a failed event: its id, type, key and correlation ids, never its payload.
// `records` is what the pipeline made of it.
Json::Members FailureFields(const Event& event, const Output& records, const HeldEvent& held,
                            int attempt);

}  // namespace walpost
