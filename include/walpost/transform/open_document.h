// An expanded payload stays text for as long as it can. This makes it a struct, for the transforms
// that work on fields. Its arrays and its numbers other than integers remain documents.
#pragma once

#include <functional>

#include "walpost/transform/transform.h"

namespace walpost {

// A transform that opens every JSON object on one side of a record.
Transform MakeOpenDocuments(Side side);

// A step that calls `prepare` on a record, which then has the shape `closed`, and opens every JSON
// object on one side of it.
BoundStep MakeOpeningStep(Shape closed, Side side,
                          std::function<absl::Status(Record&, Arena&)> prepare);

}  // namespace walpost
