#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "walpost/convert/converter.h"

namespace walpost {

// A connector's three converters.
struct Converters {
  static absl::StatusOr<Converters> Create(const Settings& settings,
                                           SchemaRegistries* registries = nullptr);

  Converter key;
  Converter value;
  Converter header;
};

// Encodes the records of one shape, which must outlive it.
class RecordEncoder {
 public:
  static absl::StatusOr<RecordEncoder> Bind(const Converters& converters, const Shape& shape,
                                            bool shape_is_from_data = false);

  // `encoded` borrows from the record, its shape and the arena.
  absl::Status Encode(const Record& record, Arena& arena, EncodedRecord& encoded) const;

  // Shows the schemas to the registries that are in preview, which keep what they find.
  void Rehearse(absl::string_view topic, Arena& arena) const;

 private:
  Encoder key_;
  Encoder value_;
  std::vector<Encoder> headers_;
  bool shape_is_from_data_ = false;
};

}  // namespace walpost
