#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "walpost/engine/dead_letter.h"

namespace walpost {

inline std::string WholeText(const LetterValue& value) {
  std::string text;
  const auto append = [&](absl::string_view slice) {
    absl::StrAppend(&text, slice);
    return absl::OkStatus();
  };
  value.Write(append).IgnoreError();
  return text;
}

}  // namespace walpost
