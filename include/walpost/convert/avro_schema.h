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
  // Apicurio's converters scrub no namespace, take an optional struct at the top for a required
  // one, and have a later Avro, in which a union's default need not be of its first branch.
  bool is_apicurio = false;
  bool scale_comes_last = false;  // As in Apicurio 3.
  bool with_meta_data = true;     // The properties whose names start with "connect.".
  bool scrub_names = false;
  bool field_docs = false;
  bool with_references = false;  // Inner records are schemas of their own.
  // Whether a null becomes its schema's default. Unset: not where it is a column's NULL.
  std::optional<bool> replace_nulls = std::nullopt;
};

// `schema` holds no document. The only fault is a name that Avro does not allow.
absl::StatusOr<SchemaText> DescribeInAvro(const Schema& schema, const AvroStyle& style);

std::string AvroFieldName(absl::string_view name, const AvroStyle& style);

// Jackson escapes a character beyond U+FFFF when it writes bytes, as it does for a record, but not
// when it writes a Java string, as it does for a schema. This gives the second from the first.
std::string WithoutSurrogateEscapes(absl::string_view json);

}  // namespace walpost
