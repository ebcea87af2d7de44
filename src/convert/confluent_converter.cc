// Confluent's AvroConverter.
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/convert/classes.h"
#include "walpost/convert/registered_encoder.h"

namespace walpost {
namespace {

absl::StatusOr<SubjectStrategy> ReadSubjectStrategy(const Options& options, ConverterRole role) {
  const std::string part = role == ConverterRole::kKey ? "key" : "value";
  // People give both converters both keys.
  options.Find("key.subject.name.strategy");
  options.Find("value.subject.name.strategy");
  const std::string key = part + ".subject.name.strategy";
  const std::string name = SimpleClassName(options.String(key, "TopicNameStrategy"));
  if (name == "topicnamestrategy") {
    return [part](absl::string_view topic, const std::string&) {
      return Subject{"", absl::StrCat(topic, "-", part)};
    };
  }
  if (name == "recordnamestrategy")
    return [](absl::string_view, const std::string& record) { return Subject{"", record}; };
  if (name == "topicrecordnamestrategy") {
    return [](absl::string_view topic, const std::string& record) {
      return Subject{"", record.empty() ? "" : absl::StrCat(topic, "-", record)};
    };
  }
  return options.Invalid(
      key, "must be Confluent's TopicNameStrategy, RecordNameStrategy or TopicRecordNameStrategy");
}

absl::StatusOr<RegistrySettings> ReadConfluentRegistry(const Options& options) {
  using enum RegistrySettings::Choice;
  RegistrySettings registry;
  RETURN_IF_ERROR(options.Required("schema.registry.url").status());
  registry.url_key = options.FullKey("schema.registry.url");
  registry.urls = options.List("schema.registry.url");
  ASSIGN_OR_RETURN(registry.normalize, options.Boolean("normalize.schemas", false));
  ASSIGN_OR_RETURN(const bool registers, options.Boolean("auto.register.schemas", true));
  ASSIGN_OR_RETURN(const int64_t id, options.Integer("use.schema.id", -1, -1, INT32_MAX));
  ASSIGN_OR_RETURN(const bool latest, options.Boolean("use.latest.version", false));
  registry.choice = registers ? kOwn : id >= 0 ? kFixed : latest ? kLatest : kRegistered;
  if (registry.choice == kFixed) registry.version = absl::StrCat(id);
  // walpost always tests that a record fits the schema that it is written in.
  for (const char* key : {"latest.compatibility.strict", "id.compatibility.strict",
                          "max.schemas.per.subject", "latest.cache.size"}) {
    options.Find(key);
  }
  return registry;
}

}  // namespace

absl::StatusOr<Converter> MakeConfluentAvroConverter(const ConverterSettings& settings,
                                                     ConverterRole role,
                                                     const RegistryAccess& access) {
  const Options& options = settings.options;
  RETURN_IF_ERROR(RefuseConverterKeys(
      options, {"use.latest.with.metadata", "use.schema.guid", "context.name.strategy",
                "rule.executors", "key.schema.id.serializer", "value.schema.id.serializer"}));
  ASSIGN_OR_RETURN(RegistrySettings registry, ReadConfluentRegistry(options));
  ASSIGN_OR_RETURN(BodyFormat format, ReadAvroFormat(options, role, {}));
  ASSIGN_OR_RETURN(SubjectStrategy strategy, ReadSubjectStrategy(options, role));
  return MakeRegisteredConverter(settings, role, access, std::move(registry), std::move(format), {},
                                 std::move(strategy));
}

}  // namespace walpost
