#include "walpost/convert/converter.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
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
  // Debezium does not read this spelling, but configs have it, and it can mean only one thing.
  if (constexpr char kClass[] = "delegate.converter.class";
      !settings.options.Find(kDelegate) && settings.options.Find(kClass)) {
    return {settings.options.FullKey(kClass), settings.options.String(kClass, ""),
            settings.options.Scope("delegate.converter.")};
  }
  return {settings.options.FullKey(kDelegate), settings.options.String(kDelegate, ""),
          settings.options.Scope(absl::StrCat(kDelegate, "."))};
}

// Debezium does not show a delegate the record's headers.
absl::StatusOr<Converter> MakeDelegate(const ConverterSettings& inner, ConverterRole role,
                                       RegistryAccess access) {
  access.may_add_headers = false;
  return MakeConverter(inner, role, access);
}

absl::StatusOr<Converter> MakeBinaryDataConverter(const ConverterSettings& settings,
                                                  ConverterRole role,
                                                  const RegistryAccess& access) {
  const ConverterSettings inner = DelegateOf(settings);
  Converter delegate;
  if (!inner.class_name.empty()) {
    ASSIGN_OR_RETURN(delegate, MakeDelegate(inner, role, access));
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
                                                         ConverterRole role,
                                                         const RegistryAccess& access) {
  const ConverterSettings inner = DelegateOf(settings);
  return inner.class_name.empty() ? MakeBinaryDataConverter(settings, role, access)
                                  : MakeDelegate(inner, role, access);
}

struct ConverterClass {
  absl::string_view package;
  absl::string_view name;
  // One of these is set.
  absl::StatusOr<Converter> (*make)(const ConverterSettings&, ConverterRole) = nullptr;
  absl::StatusOr<Converter> (*make_with_registry)(const ConverterSettings&, ConverterRole,
                                                  const RegistryAccess&) = nullptr;
};

constexpr ConverterClass kConverterClasses[] = {
    {"org.apache.kafka.connect.json.", "JsonConverter", MakeJsonConverter},
    {"org.apache.kafka.connect.storage.", "StringConverter", MakeStringConverter},
    {"org.apache.kafka.connect.storage.", "SimpleHeaderConverter", MakeSimpleHeaderConverter},
    {"org.apache.kafka.connect.converters.", "ByteArrayConverter", MakeByteArrayConverter},
    {"io.debezium.converters.", "CloudEventsConverter", MakeCloudEventsConverter},
    {"io.debezium.converters.", "BinaryDataConverter", nullptr, MakeBinaryDataConverter},
    {"io.debezium.converters.", "ByteBufferConverter", nullptr, MakeBinaryDataConverter},
    {"io.debezium.converters.", "ByteArrayConverter", nullptr, MakeDebeziumByteArrayConverter},
    {"io.confluent.connect.avro.", "AvroConverter", nullptr, MakeConfluentAvroConverter},
    {"io.apicurio.registry.utils.converter.", "AvroConverter", nullptr, MakeApicurioAvroConverter},
    {"io.apicurio.registry.utils.converter.", "ExtJsonConverter", nullptr,
     MakeApicurioJsonConverter},
};

}  // namespace

bool UsesRegistry(absl::string_view class_name) {
  return absl::EndsWithIgnoreCase(class_name, "AvroConverter") ||
         absl::EndsWithIgnoreCase(class_name, "ExtJsonConverter");
}

std::vector<std::string> ConverterClassNames() {
  std::vector<std::string> names;
  for (const ConverterClass& known : kConverterClasses)
    names.push_back(absl::StrCat(known.package, known.name));
  return names;
}

absl::StatusOr<Converter> MakeConverter(const ConverterSettings& settings, ConverterRole role,
                                        const RegistryAccess& access) {
  // Configs name Debezium's converters in the package of their interfaces too.
  const std::string class_name =
      absl::StrReplaceAll(settings.class_name, {{".converters.spi.", ".converters."}});
  for (const ConverterClass& known : kConverterClasses) {
    if (absl::EqualsIgnoreCase(class_name, known.name) ||
        absl::EqualsIgnoreCase(class_name, absl::StrCat(known.package, known.name))) {
      return known.make != nullptr ? known.make(settings, role)
                                   : known.make_with_registry(settings, role, access);
    }
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "`", settings.key, "`: the converter ", settings.class_name,
      " is not supported, and walpost will not send another format in its place. It has "
      "org.apache.kafka.connect.json.JsonConverter, "
      "org.apache.kafka.connect.storage.StringConverter, "
      "org.apache.kafka.connect.converters.ByteArrayConverter, "
      "io.debezium.converters.CloudEventsConverter, "
      "io.debezium.converters.BinaryDataConverter, and Confluent's and Apicurio's AvroConverter"));
}

}  // namespace walpost
