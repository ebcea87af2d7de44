#include "walpost/convert/record_encoder.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

absl::StatusOr<Encoder> BindPart(const Converter& converter, const SchemaPtr& schema,
                                 absl::string_view part) {
  if (schema == nullptr) return Encoder();
  absl::StatusOr<Encoder> encoder = converter(schema);
  if (!encoder.ok()) return Annotate(encoder.status(), absl::StrCat("cannot write the ", part));
  return encoder;
}

}  // namespace

absl::StatusOr<Converters> Converters::Create(const Settings& settings,
                                              SchemaRegistries* registries) {
  const RegistryAccess access = {.registries = registries, .connector = settings.options};
  Converters converters;
  ASSIGN_OR_RETURN(converters.key,
                   MakeConverter(settings.key_converter, ConverterRole::kKey, access));
  ASSIGN_OR_RETURN(converters.value,
                   MakeConverter(settings.value_converter, ConverterRole::kValue, access));
  ASSIGN_OR_RETURN(converters.header,
                   MakeConverter(settings.header_converter, ConverterRole::kHeader));
  return converters;
}

absl::StatusOr<RecordEncoder> RecordEncoder::Bind(const Converters& converters, const Shape& shape,
                                                  bool shape_is_from_data) {
  RecordEncoder encoder;
  encoder.shape_is_from_data_ = shape_is_from_data;
  ASSIGN_OR_RETURN(encoder.key_, BindPart(converters.key, shape.key, "key"));
  ASSIGN_OR_RETURN(encoder.value_, BindPart(converters.value, shape.value, "value"));
  for (const Field& header : shape.headers) {
    ASSIGN_OR_RETURN(encoder.headers_.emplace_back(),
                     BindPart(converters.header, header.schema, "header " + header.name));
  }
  return encoder;
}

absl::Status RecordEncoder::Encode(const Record& record, Arena& arena,
                                   EncodedRecord& encoded) const {
  encoded.arena = &arena;
  encoded.topic = record.topic;
  encoded.partition = record.partition;
  encoded.timestamp_ms = record.timestamp_ms;
  Destination key = {
      .topic = record.topic, .record = &record, .shape_is_from_data = shape_is_from_data_};
  Destination value = key;
  Destination header = key;
  RETURN_IF_ERROR(walpost::Encode(key_, record.key, arena, key, encoded.key));
  RETURN_IF_ERROR(walpost::Encode(value_, record.value, arena, value, encoded.value));
  const std::span<EncodedHeader> headers = arena.Allocate<EncodedHeader>(
      headers_.size() + key.added_headers.size() + value.added_headers.size());
  for (size_t i = 0; i < headers_.size(); ++i) {
    headers[i].name = record.shape->headers[i].name;
    RETURN_IF_ERROR(
        walpost::Encode(headers_[i], record.headers[i], arena, header, headers[i].value));
  }
  absl::c_copy(value.added_headers,
               absl::c_copy(key.added_headers, headers.data() + headers_.size()));
  encoded.headers = headers;
  return absl::OkStatus();
}

void RecordEncoder::Rehearse(absl::string_view topic, Arena& arena) const {
  for (const Encoder* encoder : {&key_, &value_}) {
    Destination destination = {.topic = topic, .is_rehearsal = true};
    NullableBytes unused;
    walpost::Encode(*encoder, Value(), arena, destination, unused).IgnoreError();
  }
}

}  // namespace walpost
