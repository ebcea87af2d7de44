// Which of two configs of one connector is the newer. A standby that was started before a table was
// added would otherwise take over, and pass that table's changes.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "walpost/config/options.h"

namespace walpost {

struct ConfigStamp {
  bool IsOlderThan(const ConfigStamp& other) const {
    return digest != other.digest && written_us < other.written_us;
  }

  uint64_t digest = 0;     // Of the keys that shape the stream. Zero if it is not known.
  int64_t written_us = 0;  // Since 1970.
};

// Whether the key says what is captured or which records it becomes, unlike addresses and logins.
bool ShapesStream(absl::string_view key);

uint64_t DigestOfConfig(const Properties& config);

}  // namespace walpost
