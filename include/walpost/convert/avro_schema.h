// A Connect schema as the Avro schema that Confluent's and Apicurio's converters make of it. A
// registry tells versions apart by their text, so the order of members and the form of names count.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/convert/schema_registry.h"
#include "walpost/model/schema.h"

namespace walpost {

struct AvroStyle {
  // Apicurio's converters scrub no namespace, and have a later Avro, in which a union's default
  // need not be of its first branch.
  bool is_apicurio = false;
  bool with_meta_data = true;  // The properties whose names start with "connect.".
  bool scrub_names = false;
  bool field_docs = false;
  bool with_references = false;  // Inner records are schemas of their own.
  // Whether a null becomes its schema's default. Unset: not where it is a column's NULL.
  std::optional<bool> replace_nulls = std::nullopt;
};

// `schema` holds no document. The only fault is a name that Avro does not allow.
absl::StatusOr<SchemaText> DescribeInAvro(const Schema& schema, const AvroStyle& style);

std::string AvroFieldName(absl::string_view name, const AvroStyle& style);

}  // namespace walpost
