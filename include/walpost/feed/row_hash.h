// Names for rows that have no place in the WAL. They go by the table and the row's key, or
// the whole row if there is no key.
#pragma once

#include <cstdint>
#include <span>

#include "walpost/model/change.h"
#include "walpost/model/table.h"
#include "walpost/position/event_ref.h"

namespace walpost {

// The same in every run, which a person's consent to skip the row depends on.
EventRef RefOfRow(const Table& table, std::span<const Cell> row);

}  // namespace walpost
