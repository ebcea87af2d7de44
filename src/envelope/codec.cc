#include "walpost/envelope/codec.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"

namespace walpost {
namespace {

// Types whose text is their value, with the name of their schema.
constexpr std::pair<absl::string_view, absl::string_view> kTextTypes[] = {
    {"text", ""},
    {"varchar", ""},
    {"bpchar", ""},
    {"char", ""},
    {"name", ""},
    {"citext", ""},
    {"isbn", ""},
    {"inet", ""},
    {"cidr", ""},
    {"macaddr", ""},
    {"macaddr8", ""},
    {"int4range", ""},
    {"int8range", ""},
    {"numrange", ""},
    {"daterange", ""},
    {"tsrange", ""},
    {"tstzrange", ""},
    {"json", "io.debezium.data.Json"},
    {"jsonb", "io.debezium.data.Json"},
    {"uuid", "io.debezium.data.Uuid"},
    {"xml", "io.debezium.data.Xml"},
    {"ltree", "io.debezium.data.Ltree"},
    {"tsvector", "io.debezium.data.Tsvector"},
};

// Debezium maps these types, but never arrays of them.
constexpr absl::string_view kScalarOnlyTypes[] = {"money",  "name", "interval", "bit",
                                                  "varbit", "xml",  "point",    "refcursor"};

std::optional<Codec> KnownScalarCodec(RootType type, const TypeModes& modes) {
  if (type.info->kind == TypeInfo::Kind::kEnum) {
    Schema schema = NamedSchema(Type::kString, "io.debezium.data.Enum");
    schema.parameters = {{"allowed", absl::StrJoin(type.info->labels, ",")}};
    return Codec{std::move(schema)};
  }
  // A user's own composite type may share a name with one of PostgreSQL's.
  if (type.info->kind != TypeInfo::Kind::kBase && type.info->kind != TypeInfo::Kind::kRange) {
    return std::nullopt;
  }
  for (const auto& [type_name, schema_name] : kTextTypes) {
    if (type_name != type.info->name) continue;
    return Codec{schema_name.empty() ? Schema{} : NamedSchema(Type::kString, schema_name)};
  }
  for (const auto family : {NumberCodec, TimeCodec, BinaryCodec, GeometryCodec, CollectionCodec}) {
    if (std::optional<Codec> codec = family(type, modes)) return codec;
  }
  return std::nullopt;
}

std::optional<Codec> KnownArrayCodec(RootType type, const TypeModes& modes) {
  const TypeInfo& element = *type.info->base;
  if (element.name == "bit" && modes.unknown != TypeModes::Unknown::kText) {
    // Debezium gives it the schema of one bit string, and never a value.
    std::optional<Codec> bits = BinaryCodec({&element, type.modifier}, modes);
    if (bits) bits->parse = [](absl::string_view, Arena&) -> Parsed { return Value(); };
    return bits;
  }
  if (absl::c_linear_search(kScalarOnlyTypes, element.name)) return std::nullopt;
  std::optional<Codec> codec = KnownScalarCodec({&element, type.modifier}, modes);
  if (codec) {
    codec->schema.optional = element.kind != TypeInfo::Kind::kEnum;
  } else if (modes.unknown == TypeModes::Unknown::kBinary) {
    codec = RawBytesCodec(modes.binary);
  } else {
    return std::nullopt;
  }
  return ArrayCodec(*std::move(codec), element.delimiter, modes.debezium_nulls);
}

absl::StatusOr<std::string> ReadPlaceholder(const Options& options, const std::string& fallback) {
  constexpr char kKey[] = "unavailable.value.placeholder";
  const std::string text = options.String(kKey, fallback);
  absl::string_view hex = text;
  if (!absl::ConsumePrefix(&hex, "hex:")) return text;
  Arena arena;
  const std::optional<absl::string_view> bytes = DecodeHex(hex, arena);
  if (!bytes) return options.Invalid(kKey, "needs pairs of hexadecimal digits after \"hex:\"");
  return std::string(*bytes);
}

}  // namespace

absl::StatusOr<TypeModes> TypeModes::Read(const Options& options) {
  TypeModes modes;
  modes.debezium_nulls = CopiesDebezium(options);
  if (CopiesDebezium(options)) modes.unknown = Unknown::kOmit;
  ASSIGN_OR_RETURN(modes.time,
                   options.Choice("time.precision.mode", modes.time,
                                  {{"adaptive", Time::kAdaptive},
                                   {"adaptive_time_microseconds", Time::kAdaptiveTimeMicroseconds},
                                   {"connect", Time::kConnect},
                                   {"isostring", Time::kIsoString},
                                   {"microseconds", Time::kMicroseconds},
                                   {"nanoseconds", Time::kNanoseconds},
                                   {"structured", Time::kStructured}}));
  ASSIGN_OR_RETURN(modes.decimal, options.Choice("decimal.handling.mode", modes.decimal,
                                                 {{"precise", DecimalMode::kPrecise},
                                                  {"double", DecimalMode::kDouble},
                                                  {"string", DecimalMode::kString}}));
  ASSIGN_OR_RETURN(modes.binary, options.Choice("binary.handling.mode", modes.binary,
                                                {{"bytes", Binary::kBytes},
                                                 {"base64", Binary::kBase64},
                                                 {"base64-url-safe", Binary::kBase64UrlSafe},
                                                 {"hex", Binary::kHex}}));
  ASSIGN_OR_RETURN(modes.unknown,
                   options.Choice("include.unknown.datatypes", modes.unknown,
                                  {{"true", Unknown::kBinary}, {"false", Unknown::kOmit}}));
  ASSIGN_OR_RETURN(modes.hstore_as_map,
                   options.Choice("hstore.handling.mode", false, {{"json", false}, {"map", true}}));
  ASSIGN_OR_RETURN(
      modes.interval_as_string,
      options.Choice("interval.handling.mode", false, {{"numeric", false}, {"string", true}}));
  ASSIGN_OR_RETURN(modes.money_scale,
                   options.Integer("money.fraction.digits", modes.money_scale, 0, 1000));
  ASSIGN_OR_RETURN(modes.placeholder, ReadPlaceholder(options, modes.placeholder));
  return modes;
}

RootType RootType::Of(const Column& column) {
  RootType type{column.type.get(), column.type_modifier};
  while (type.info->kind == TypeInfo::Kind::kDomain) {
    if (type.modifier < 0) type.modifier = type.info->base_modifier;
    type.info = type.info->base.get();
  }
  return type;
}

std::optional<Codec> FindCodec(RootType type, const TypeModes& modes) {
  const bool array = type.info->kind == TypeInfo::Kind::kArray;
  std::optional<Codec> codec = array ? KnownArrayCodec(type, modes) : KnownScalarCodec(type, modes);
  if (codec) return codec;
  if (modes.unknown == TypeModes::Unknown::kText) return Codec{};
  if (modes.unknown == TypeModes::Unknown::kBinary && !array) return RawBytesCodec(modes.binary);
  return std::nullopt;
}

Schema NamedSchema(Type type, absl::string_view name, std::vector<Field> fields) {
  return {.type = type, .name = std::string(name), .version = 1, .fields = std::move(fields)};
}

SchemaPtr ShareOptional(Schema schema) {
  schema.optional = true;
  return Share(std::move(schema));
}

}  // namespace walpost
