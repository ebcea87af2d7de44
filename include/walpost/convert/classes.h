// The converters that MakeConverter chooses among.
#pragma once

#include "walpost/convert/converter.h"
#include "walpost/convert/json_writer.h"

namespace walpost {

absl::StatusOr<JsonStyle> ReadJsonStyle(const Options& options, ConverterRole role);

absl::StatusOr<Converter> MakeJsonConverter(const ConverterSettings& settings, ConverterRole role);
absl::StatusOr<Converter> MakeCloudEventsConverter(const ConverterSettings& settings,
                                                   ConverterRole role);
absl::StatusOr<Converter> MakeStringConverter(const ConverterSettings& settings,
                                              ConverterRole role);
absl::StatusOr<Converter> MakeSimpleHeaderConverter(const ConverterSettings& settings,
                                                    ConverterRole role);

absl::StatusOr<Converter> MakeConfluentAvroConverter(const ConverterSettings& settings,
                                                     ConverterRole role,
                                                     const RegistryAccess& access);
absl::StatusOr<Converter> MakeApicurioAvroConverter(const ConverterSettings& settings,
                                                    ConverterRole role,
                                                    const RegistryAccess& access);
absl::StatusOr<Converter> MakeApicurioJsonConverter(const ConverterSettings& settings,
                                                    ConverterRole role,
                                                    const RegistryAccess& access);

}  // namespace walpost
