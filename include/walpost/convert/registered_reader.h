// Reads back what the converters that use a schema registry have written.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "walpost/convert/converter.h"
#include "walpost/convert/registered_encoder.h"

namespace walpost {

// An empty function if the converter uses no registry. A failure is a config fault.
absl::StatusOr<RegisteredReader> MakeRegisteredReader(const ConverterSettings& settings,
                                                      ConverterRole role, RegistryAccess access);

RegisteredReader ReaderOfFraming(const Framing& framing, RegistryApi api,
                                 std::shared_ptr<SchemaRegistry> registry);

}  // namespace walpost
