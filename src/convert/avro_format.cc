#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/convert/avro_writer.h"
#include "walpost/convert/registered_encoder.h"

namespace walpost {
namespace {

absl::StatusOr<BodyWriter> BindAvroBody(const Schema& schema, absl::string_view registered,
                                        AvroStyle style, ConverterRole role) {
  style.with_references = false;
  ASSIGN_OR_RETURN(const SchemaText own, DescribeInAvro(schema, style));
  ASSIGN_OR_RETURN(const std::shared_ptr<const AvroType> type,
                   ParseAvroSchema(registered.empty() ? own.text : registered));
  ASSIGN_OR_RETURN(AvroWriter writer,
                   AvroWriter::Bind(schema, *type, style,
                                    registered.empty()            ? AvroWriter::Fields::kSame
                                    : role == ConverterRole::kKey ? AvroWriter::Fields::kAllByName
                                                                  : AvroWriter::Fields::kByName));
  // Confluent's serializer leaves out the length, since the record ends where the bytes do.
  if (type->kind == AvroType::Kind::kBytes && !style.is_apicurio) {
    return [](const Value& value, TextWriter& out) {
      out.Append(value.text());
      return absl::OkStatus();
    };
  }
  return [writer = std::move(writer)](const Value& value, TextWriter& out) {
    return writer.Append(value, out);
  };
}

}  // namespace

absl::StatusOr<BodyFormat> ReadAvroFormat(const Options& options, ConverterRole role,
                                          AvroStyle style) {
  ASSIGN_OR_RETURN(style.with_meta_data, options.Boolean("connect.meta.data", true));
  ASSIGN_OR_RETURN(style.scrub_names, options.Boolean("scrub.invalid.names", false));
  ASSIGN_OR_RETURN(style.field_docs, options.Boolean("discard.type.doc.default", false));
  ASSIGN_OR_RETURN(style.replace_nulls,
                   options.Choice<std::optional<bool>>("ignore.default.for.nullables", std::nullopt,
                                                       {{"true", false}, {"false", true}}));
  // A key decides the partition, so it follows the converter's default even where that loses a
  // NULL.
  if (role == ConverterRole::kKey || CopiesDebezium(options))
    style.replace_nulls = style.replace_nulls.value_or(true);
  // These concern caches, or types that no schema of PostgreSQL's has.
  for (const char* key : {"enhanced.avro.schema.support", "generalized.sum.type.support",
                          "allow.optional.map.keys", "avro.use.logical.type.converters",
                          "avro.remove.java.properties", "schemas.cache.config"}) {
    options.Find(key);
  }
  return BodyFormat{[style](const Schema& schema) { return DescribeInAvro(schema, style); },
                    [style, role](const Schema& schema, absl::string_view registered) {
                      return BindAvroBody(schema, registered, style, role);
                    },
                    style.replace_nulls};
}

}  // namespace walpost
