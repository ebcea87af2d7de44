// Values that stand in for a cell. Their bytes live in `memory`.
#pragma once

#include "walpost/base/arena.h"
#include "walpost/envelope/codec.h"
#include "walpost/model/table.h"
#include "walpost/model/value.h"

namespace walpost {

// The column's default as Debezium puts it in the schema: a literal, or the type's zero for a
// function call. Null if there is none.
Value SchemaDefault(const Column& column, const Codec& codec, Arena& memory);

// What marks an unchanged TOAST value. Empty if the column's schema has no room for a mark.
Parsed ToastPlaceholder(RootType type, const Codec& codec, const TypeModes& modes, Arena& memory);

// Of the types that may lack a placeholder, whether this one has values large enough for TOAST.
bool MayBeLarge(RootType type);

}  // namespace walpost
