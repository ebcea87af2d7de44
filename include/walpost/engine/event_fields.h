#pragma once

#include "absl/functional/function_ref.h"
#include "walpost/base/json.h"
#include "walpost/engine/dispatcher.h"
#include "walpost/pipeline/pipeline.h"

namespace walpost {

// The outbox row's type column, or else what kind of change it is. It borrows from the event.
absl::string_view TypeOf(const Event& event);

// Of the row's values, old and new, or of the message's content.
size_t SizeOf(const Event& event);

// What a log line says of a failed event: its id, type, key and correlation ids, never its payload.
// `process` gives what the pipeline makes of it. It runs once the row's copy is gone again.
Json::Members FailureFields(const Event& event, absl::FunctionRef<Output()> process,
                            const HeldEvent& held, int attempt);

}  // namespace walpost
