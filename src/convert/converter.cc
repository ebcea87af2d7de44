#include "walpost/convert/converter.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/convert/classes.h"

namespace walpost {
namespace {

bool IsPlainBytes(const Schema& schema) {
  return schema.type == Type::kBytes && !schema.DecimalScale();
}

absl::StatusOr<Converter> MakeByteArrayConverter(const ConverterSettings&, ConverterRole) {
  return [](const SchemaPtr& schema) -> absl::StatusOr<Encoder> {
    if (IsPlainBytes(*schema)) return Encoder();
    return TableFault(
        "ByteArrayConverter writes only bytea columns; use StringConverter or JsonConverter");
  };
}

ConverterSettings DelegateOf(const ConverterSettings& settings) {
  constexpr char kDelegate[] = "delegate.converter.type";
  return {settings.options.FullKey(kDelegate), settings.options.String(kDelegate, ""),
          settings.options.Scope(absl::StrCat(kDelegate, "."))};
}

absl::StatusOr<Converter> MakeBinaryDataConverter(const ConverterSettings& settings,
                                                  ConverterRole role) {
  const ConverterSettings inner = DelegateOf(settings);
  Converter delegate;
  if (!inner.class_name.empty()) {
    ASSIGN_OR_RETURN(delegate, MakeConverter(inner, role));
  }
  return [delegate, key = inner.key](const SchemaPtr& schema) -> absl::StatusOr<Encoder> {
    if (IsPlainBytes(*schema)) return Encoder();
    if (delegate) return delegate(schema);
    return TableFault(
        "BinaryDataConverter writes only bytea columns; name a converter for the rest in `", key,
        "`");
  };
}

// Debezium's class of this name passes on arrays of bytes. A bytea is a buffer and not an array to
// it, and so goes to the delegate.
absl::StatusOr<Converter> MakeDebeziumByteArrayConverter(const ConverterSettings& settings,
                                                         ConverterRole role) {
  const ConverterSettings inner = DelegateOf(settings);
  return inner.class_name.empty() ? MakeBinaryDataConverter(settings, role)
                                  : MakeConverter(inner, role);
}

struct ConverterClass {
  absl::string_view package;
  absl::string_view name;
  absl::StatusOr<Converter> (*make)(const ConverterSettings&, ConverterRole);
};

constexpr ConverterClass kConverterClasses[] = {
    {"org.apache.kafka.connect.json.", "JsonConverter", MakeJsonConverter},
    {"org.apache.kafka.connect.storage.", "StringConverter", MakeStringConverter},
    {"org.apache.kafka.connect.storage.", "SimpleHeaderConverter", MakeSimpleHeaderConverter},
    {"org.apache.kafka.connect.converters.", "ByteArrayConverter", MakeByteArrayConverter},
    {"io.debezium.converters.", "BinaryDataConverter", MakeBinaryDataConverter},
    {"io.debezium.converters.", "ByteBufferConverter", MakeBinaryDataConverter},
    {"io.debezium.converters.", "ByteArrayConverter", MakeDebeziumByteArrayConverter},
};

}  // namespace

std::vector<std::string> ConverterClassNames() {
  std::vector<std::string> names;
  for (const ConverterClass& known : kConverterClasses)
    names.push_back(absl::StrCat(known.package, known.name));
  return names;
}

absl::StatusOr<Converter> MakeConverter(const ConverterSettings& settings, ConverterRole role,
                                        const RegistryAccess& /*access*/) {
  for (const ConverterClass& known : kConverterClasses) {
    if (absl::EqualsIgnoreCase(settings.class_name, known.name) ||
        absl::EqualsIgnoreCase(settings.class_name, absl::StrCat(known.package, known.name))) {
      return known.make(settings, role);
    }
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "`", settings.key, "`: the converter ", settings.class_name,
      " is not supported, and walpost will not send another format in its place. It has "
      "org.apache.kafka.connect.json.JsonConverter, "
      "org.apache.kafka.connect.storage.StringConverter, "
      "org.apache.kafka.connect.converters.ByteArrayConverter and "
      "io.debezium.converters.BinaryDataConverter"));
}

}  // namespace walpost
