// The converters that MakeConverter chooses among.
#pragma once

#include "walpost/convert/converter.h"

namespace walpost {

absl::StatusOr<Converter> MakeJsonConverter(const ConverterSettings& settings, ConverterRole role);
absl::StatusOr<Converter> MakeStringConverter(const ConverterSettings& settings,
                                              ConverterRole role);
absl::StatusOr<Converter> MakeSimpleHeaderConverter(const ConverterSettings& settings,
                                                    ConverterRole role);

}  // namespace walpost
