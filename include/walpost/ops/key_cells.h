// The way back from a record's key to the cells that it was made of.
#pragma once

#include <string>

#include "walpost/envelope/codec.h"
#include "walpost/text/json_tree.h"

namespace walpost {

// PostgreSQL's text for one member of a key. It is a guess, to be checked by making the key again.
std::string GuessCellText(const JsonNode& member, const Column& column, const TypeModes& modes);

}  // namespace walpost
