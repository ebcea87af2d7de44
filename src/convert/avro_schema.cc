#include "walpost/convert/avro_schema.h"

#include <cmath>
#include <map>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/convert/json_writer.h"
#include "walpost/text/json_text.h"

namespace walpost {
namespace {

constexpr char kConvertersNamespace[] = "io.confluent.connect.avro";
constexpr int kUnknownPrecision = 64;
constexpr size_t kShownNameBytes = 80;

// In the order of Type.
constexpr absl::string_view kAvroTypeWords[] = {"boolean", "int",    "int",    "int",  "long",
                                                "float",   "double", "string", "bytes"};

// Java's Avro allows any letter. Which of those beyond ASCII are letters is left to the registry.
bool IsAvroName(absl::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) && absl::c_all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80;
  });
}

// The converters encode the name as in a web form, and then put '_' for all that Avro forbids.
std::string ScrubbedName(absl::string_view name, const AvroStyle& style) {
  std::string scrubbed = !name.empty() && absl::ascii_isdigit(name[0]) ? "x" : "";
  if (style.is_apicurio && !name.empty() && !absl::ascii_isalpha(name[0]) && name[0] != '_')
    scrubbed = "x";
  for (const char c : name) {
    if (absl::ascii_isalnum(c)) {
      scrubbed += c;
    } else if (absl::string_view("_-.* ").find(c) != absl::string_view::npos) {
      scrubbed += '_';
    } else {
      absl::StrAppendFormat(&scrubbed, "_%02X", static_cast<unsigned char>(c));
    }
  }
  return scrubbed;
}

struct RecordName {
  std::string Full() const { return space.empty() ? name : absl::StrCat(space, ".", name); }

  std::string space;
  std::string name;
};

bool IsAvroMap(const Schema& schema) {
  return schema.keys && schema.keys->type == Type::kString && !schema.keys->optional;
}

// An optional type with a default has that type first, since Avro takes a default to be of the
// first branch. The converters forget that for a struct.
bool HasNullFirst(const Schema& schema) {
  return schema.type == Type::kStruct || schema.default_value.is_null();
}

const Schema& SchemaOfItem(const Schema& container, size_t index) {
  if (container.type == Type::kStruct) return *container.fields[index].schema;
  return container.keys && index % 2 == 0 ? *container.keys : *container.items;
}

Value ItemOrDefault(const Schema& container, const Value& value, size_t index) {
  const Value& item = value.items()[index];
  const bool defaults = item.is_null() && container.type == Type::kStruct;
  return defaults ? SchemaOfItem(container, index).default_value : item;
}

bool FitsFirstBranches(const Schema& schema, const Value& value) {
  if (schema.optional && HasNullFirst(schema)) return value.is_null();
  if (value.kind() != Value::Kind::kItems) return !value.is_null();
  for (size_t i = 0; i < value.items().size(); ++i) {
    if (!FitsFirstBranches(SchemaOfItem(schema, i), ItemOrDefault(schema, value, i))) return false;
  }
  return true;
}

class AvroPrinter {
 public:
  explicit AvroPrinter(const AvroStyle& style) : style_(style) {}

  absl::StatusOr<SchemaText> Describe(const Schema& root) {
    // The whole comes first in any case, since records with no name are numbered in its order.
    const bool optional = root.optional && !(style_.is_apicurio && root.type == Type::kStruct);
    SchemaText whole = Print(root, optional, {});
    RETURN_IF_ERROR(fault_);
    return style_.with_references ? WithReferences(root, optional) : whole;
  }

 private:
  SchemaText Print(const Schema& root, bool optional, std::vector<SchemaText> references) {
    out_.Truncate(0);
    defined_.clear();
    for (const SchemaText& reference : references) defined_.insert(reference.name);
    optional ? AppendType(root, "") : AppendRequiredType(root, "");
    const bool is_record = root.type == Type::kStruct && !optional;
    return {is_record ? NameOf(root).Full() : "", WithoutSurrogateEscapes(out_.text()),
            std::move(references)};
  }

  // Apicurio finds a record under one union, array or map, and leaves deeper ones in their place.
  SchemaText WithReferences(const Schema& root, bool optional) {
    std::map<std::string, const Schema*> inner;
    const auto look_at = [&](const Schema& schema) {
      const bool holds_one = !schema.optional && schema.items && !schema.items->optional &&
                             (schema.type == Type::kArray || IsAvroMap(schema));
      const Schema& candidate = holds_one ? *schema.items : schema;
      if (candidate.type == Type::kStruct) inner.emplace(NameOf(candidate).Full(), &candidate);
    };
    if (root.type != Type::kStruct) {
      look_at(root);
    } else {
      for (const Field& field : root.fields) look_at(*field.schema);
    }
    std::vector<SchemaText> references;
    references.reserve(inner.size());
    for (const auto& [name, record] : inner) references.push_back(WithReferences(*record, false));
    return Print(root, optional, std::move(references));
  }

  RecordName NameOf(const Schema& schema) {
    if (schema.name.empty() && schema.type == Type::kMap) return {kConvertersNamespace, "MapEntry"};
    if (schema.name.empty()) return {kConvertersNamespace, NumberedName(schema)};
    std::vector<std::string> parts = absl::StrSplit(schema.name, '.');
    for (std::string& part : parts) {
      if (!style_.is_apicurio || &part == &parts.back()) part = AvroFieldName(part, style_);
    }
    CheckName(parts.back(), "schema");
    return {absl::StrJoin(parts.begin(), parts.end() - 1, "."), parts.back()};
  }

  // Equal structs share a number.
  std::string NumberedName(const Schema& schema) {
    Schema required = schema;
    required.optional = false;
    TextWriter description(arena_);
    AppendJsonSchema(required, {}, description).IgnoreError();
    const size_t number =
        numbers_.emplace(std::string(description.text()), numbers_.size() + 1).first->second;
    return number == 1 ? "ConnectDefault" : absl::StrCat("ConnectDefault", number);
  }

  void CheckName(absl::string_view name, absl::string_view of_what) {
    if (IsAvroName(name)) return;
    fault_.Update(
        TableFault("Avro does not allow the ", of_what, " name '",
                   absl::Utf8SafeCEscape(name.substr(0, kShownNameBytes)),
                   "'; set the converter's scrub.invalid.names=true, or for a table's own ",
                   of_what, ".name.adjustment.mode=avro"));
  }

  void AppendType(const Schema& schema, const std::string& space) {
    if (!schema.optional) return AppendRequiredType(schema, space);
    out_.Append(HasNullFirst(schema) ? "[\"null\"," : "[");
    AppendRequiredType(schema, space);
    out_.Append(HasNullFirst(schema) ? "]" : ",\"null\"]");
  }

  void AppendRequiredType(const Schema& schema, const std::string& space) {
    if (schema.type == Type::kStruct) return AppendRecord(schema, schema.fields, space);
    if (schema.type == Type::kArray || schema.type == Type::kMap) {
      out_.Append(IsAvroMap(schema) ? R"({"type":"map","values":)" : R"({"type":"array","items":)");
      if (schema.keys && !IsAvroMap(schema)) {
        AppendRecord(schema, {{"key", schema.keys}, {"value", schema.items}}, space);
      } else {
        AppendType(*schema.items, space);
      }
      AppendProperties(schema);
      return out_.Append('}');
    }
    CHECK(schema.type != Type::kDocument);
    const absl::string_view word = kAvroTypeWords[static_cast<int>(schema.type)];
    const size_t start = out_.size();
    AppendMember("{\"type\":", word);
    const size_t bare = out_.size();
    AppendProperties(schema);
    if (out_.size() > bare) return out_.Append('}');
    out_.Truncate(start);
    AppendJsonString(word, out_);
  }

  // `schema` is a struct, or a map whose entries these records are.
  void AppendRecord(const Schema& schema, const std::vector<Field>& fields,
                    const std::string& space) {
    const RecordName name = NameOf(schema);
    if (!defined_.insert(name.Full()).second)
      return AppendJsonString(name.space == space ? name.name : name.Full(), out_);
    AppendMember(R"({"type":"record","name":)", name.name);
    if (name.space != space) AppendMember(",\"namespace\":", name.space);
    out_.Append(",\"fields\":[");
    for (const Field& field : fields) {
      if (&field != fields.data()) out_.Append(',');
      AppendField(field, name.space);
    }
    out_.Append(']');
    if (schema.type == Type::kStruct) {
      AppendProperties(schema);
    } else if (!schema.name.empty()) {
      AppendMember(",\"connect.internal.type\":", "MapEntry");
    }
    out_.Append('}');
  }

  void AppendField(const Field& field, const std::string& space) {
    const Schema& schema = *field.schema;
    const std::string name = AvroFieldName(field.name, style_);
    CheckName(name, "field");
    AppendMember("{\"name\":", name);
    out_.Append(",\"type\":");
    AppendType(schema, space);
    if (style_.field_docs && !schema.doc.empty()) AppendMember(",\"doc\":", schema.doc);
    const bool has_default = schema.optional || !schema.default_value.is_null();
    if (has_default && (style_.is_apicurio || FitsFirstBranches(schema, schema.default_value))) {
      out_.Append(",\"default\":");
      AppendDefault(schema, schema.default_value, /*floats_as_doubles=*/true);
    }
    out_.Append('}');
  }

  void AppendProperties(const Schema& schema) {
    const std::optional<int> scale = schema.DecimalScale();
    int precision = kUnknownPrecision;
    for (const auto& [key, value] : schema.parameters) {
      if (int stated = 0; key == "connect.decimal.precision" && absl::SimpleAtoi(value, &stated))
        precision = stated;
    }
    if (scale && !style_.scale_comes_last)
      out_.Append(absl::StrCat(",\"scale\":", *scale, ",\"precision\":", precision));
    if (style_.with_meta_data) AppendMetaData(schema);
    if (scale && style_.scale_comes_last) {
      // Avro's decimal allows no other scales, so those stay plain bytes.
      if (*scale < 0 || *scale > precision) return;
      return out_.Append(absl::StrCat(R"(,"logicalType":"decimal","precision":)", precision,
                                      ",\"scale\":", *scale));
    }
    const absl::string_view logical = scale                           ? "decimal"
                                      : schema.name == kDateName      ? "date"
                                      : schema.name == kTimeName      ? "time-millis"
                                      : schema.name == kTimestampName ? "timestamp-millis"
                                                                      : "";
    if (!logical.empty()) AppendMember(",\"logicalType\":", logical);
  }

  void AppendMetaData(const Schema& schema) {
    if (!schema.doc.empty()) AppendMember(",\"connect.doc\":", schema.doc);
    if (schema.version) out_.Append(absl::StrCat(",\"connect.version\":", *schema.version));
    for (const auto& parameter : schema.parameters) {
      const bool is_first = &parameter == schema.parameters.data();
      AppendMember(is_first ? ",\"connect.parameters\":{" : ",", parameter.first);
      AppendMember(":", parameter.second);
    }
    if (!schema.parameters.empty()) out_.Append('}');
    if (!schema.default_value.is_null()) {
      out_.Append(",\"connect.default\":");
      AppendDefault(schema, schema.default_value, /*floats_as_doubles=*/false);
    }
    if (!schema.name.empty()) AppendMember(",\"connect.name\":", schema.name);
    if (schema.type == Type::kInt8 || schema.type == Type::kInt16)
      AppendMember(",\"connect.type\":", schema.type == Type::kInt8 ? "int8" : "int16");
  }

  void AppendDefault(const Schema& schema, const Value& value, bool floats_as_doubles) {
    switch (value.kind()) {
      case Value::Kind::kBoolean:
        return out_.Append(value.boolean() ? "true" : "false");
      case Value::Kind::kInteger:
        return out_.AppendInteger(value.integer());
      case Value::Kind::kReal:
        return AppendReal(value.real(), schema.type == Type::kFloat32 && !floats_as_doubles);
      case Value::Kind::kText:
        return schema.type == Type::kBytes ? AppendAsLatin1(value.text())
                                           : AppendJsonString(value.text(), out_);
      case Value::Kind::kItems:
        return AppendDefaultItems(schema, value, floats_as_doubles);
      default:
        return out_.Append("null");
    }
  }

  void AppendDefaultItems(const Schema& schema, const Value& value, bool floats_as_doubles) {
    const bool is_array = schema.type == Type::kArray;
    out_.Append(is_array ? '[' : '{');
    for (size_t i = 0; i < value.items().size(); ++i) {
      if (i > 0) out_.Append(schema.keys && i % 2 == 1 ? ':' : ',');
      if (schema.type == Type::kStruct) {
        AppendJsonString(AvroFieldName(schema.fields[i].name, style_), out_);
        out_.Append(':');
      }
      AppendDefault(SchemaOfItem(schema, i), ItemOrDefault(schema, value, i), floats_as_doubles);
    }
    out_.Append(is_array ? ']' : '}');
  }

  void AppendReal(double real, bool as_float) {
    const absl::string_view quote = std::isfinite(real) ? "" : "\"";
    out_.Append(quote);
    as_float ? out_.AppendFloat(static_cast<float>(real)) : out_.AppendDouble(real);
    out_.Append(quote);
  }

  void AppendAsLatin1(absl::string_view bytes) {
    std::string text;
    for (const unsigned char byte : bytes) {
      if (byte >= 0x80) text += static_cast<char>(0xc0 | byte >> 6);
      text += static_cast<char>(byte >= 0x80 ? byte & 0xbf : byte);
    }
    AppendJsonString(text, out_);
  }

  void AppendMember(absl::string_view label, absl::string_view text) {
    out_.Append(label);
    AppendJsonString(text, out_);
  }

  AvroStyle style_;
  Arena arena_;
  TextWriter out_{arena_};
  std::set<std::string> defined_;  // Records that the text in hand may use by name.
  std::map<std::string, size_t> numbers_;
  absl::Status fault_;
};

}  // namespace

absl::StatusOr<SchemaText> DescribeInAvro(const Schema& schema, const AvroStyle& style) {
  return AvroPrinter(style).Describe(schema);
}

std::string WithoutSurrogateEscapes(absl::string_view json) {
  constexpr size_t kPairBytes = 12;
  Arena arena;
  std::string text;
  while (!json.empty()) {
    const bool is_pair = absl::StartsWith(json, "\\uD");
    const absl::string_view piece = json.substr(0, is_pair ? kPairBytes : json[0] == '\\' ? 2 : 1);
    text += is_pair ? std::string(UnescapeJson(piece, arena)) : std::string(piece);
    json.remove_prefix(piece.size());
  }
  return text;
}

std::string AvroFieldName(absl::string_view name, const AvroStyle& style) {
  return style.scrub_names ? ScrubbedName(name, style) : std::string(name);
}

}  // namespace walpost
