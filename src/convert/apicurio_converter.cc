// Apicurio's AvroConverter and ExtJsonConverter. Versions 2 and 3 have the same class names but
// other defaults, so the version of the API in the URL says which is meant.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/convert/classes.h"
#include "walpost/convert/json_writer.h"
#include "walpost/convert/registered_encoder.h"

namespace walpost {
namespace {

constexpr char kApicurioKeys[] = "apicurio.registry.";

// Many configs have these two switches beside the converter's keys rather than among them.
absl::StatusOr<bool> ReadApicurioSwitch(const Options& own, const RegistryAccess& access,
                                        absl::string_view key) {
  ASSIGN_OR_RETURN(const bool shared, access.connector.Scope(kApicurioKeys).Boolean(key, false));
  return own.Boolean(key, shared);
}

absl::StatusOr<RegistrySettings> ReadApicurioRegistry(const Options& options,
                                                      const RegistryAccess& access) {
  using enum RegistrySettings::Choice;
  const Options own = options.Scope(kApicurioKeys);
  const bool as_in_confluent = !own.Find("url") && options.Find("schema.registry.url");
  const std::string url_key = as_in_confluent ? "schema.registry.url" : "apicurio.registry.url";
  ASSIGN_OR_RETURN(const std::string written, options.Required(url_key));
  const std::string url(absl::StripSuffix(written, "/"));
  const bool is_v2 = absl::EndsWith(url, "/v2");
  if (!is_v2 && !absl::EndsWith(url, "/v3")) {
    return options.Invalid(url_key,
                           "must end in /apis/registry/v2 or /apis/registry/v3, since the "
                           "converters of those versions write different records");
  }
  RegistrySettings registry;
  registry.api = is_v2 ? RegistryApi::kApicurio2 : RegistryApi::kApicurio3;
  registry.url_key = options.FullKey(url_key);
  registry.urls = {url};
  ASSIGN_OR_RETURN(const bool registers, ReadApicurioSwitch(own, access, "auto-register"));
  ASSIGN_OR_RETURN(const bool latest, ReadApicurioSwitch(own, access, "find-latest"));
  registry.version = own.String("artifact.version", "");
  if (registers && !registry.version.empty())
    return own.Invalid("artifact.version", "is not supported together with auto-register");
  registry.choice = registers                   ? kOwn
                    : !registry.version.empty() ? kFixed
                    : latest                    ? kLatest
                                                : kRegistered;
  ASSIGN_OR_RETURN(registry.normalize, own.Boolean("canonicalize", false));
  ASSIGN_OR_RETURN(registry.content_ids,
                   own.Choice("use-id", !is_v2, {{"globalid", false}, {"contentid", true}}));
  // The others would add a version at each start, or write in a schema that is not the record's.
  RETURN_IF_ERROR(
      own.Word("auto-register.if-exists", "", {"return_or_update", "find_or_create_version"})
          .status());
  RETURN_IF_ERROR(
      RefuseConverterKeys(own, {"schema-resolver", "headers.handler", "artifact.schema.location",
                                "converter.serializer", "avro-datum-provider"}));
  for (const char* key : {"check-period-ms", "retry-count", "retry-backoff-ms", "cache-latest",
                          "fault-tolerant-refresh", "http.adapter"}) {
    own.Find(key);
  }
  return registry;
}

absl::StatusOr<SubjectStrategy> ReadArtifactStrategy(const Options& own, ConverterRole role) {
  enum Name { kTopic, kSimpleTopic, kRecord, kTopicRecord, kQualifiedRecord };
  constexpr char kKey[] = "artifact-resolver-strategy";
  const std::string written = SimpleClassName(own.String(kKey, "TopicIdStrategy"));
  const std::map<std::string, Name> names = {{"topicidstrategy", kTopic},
                                             {"simpletopicidstrategy", kSimpleTopic},
                                             {"recordidstrategy", kRecord},
                                             {"topicrecordidstrategy", kTopicRecord},
                                             {"qualifiedrecordidstrategy", kQualifiedRecord}};
  if (!names.contains(written)) {
    return own.Invalid(kKey,
                       "must be Apicurio's TopicIdStrategy, SimpleTopicIdStrategy, "
                       "RecordIdStrategy, TopicRecordIdStrategy or QualifiedRecordIdStrategy");
  }
  return [name = names.at(written), role, group = own.String("artifact.group-id", ""),
          artifact = own.String("artifact.artifact-id", "")](absl::string_view topic,
                                                             const std::string& record) {
    const size_t dot = record.rfind('.');
    const std::string space = dot == std::string::npos ? "" : record.substr(0, dot);
    const std::string simple = record.substr(dot + 1);
    Subject subject;
    if (name == kTopic) {
      subject.name = absl::StrCat(topic, role == ConverterRole::kKey ? "-key" : "-value");
    } else if (name == kSimpleTopic) {
      subject.name = std::string(topic);
    } else if (name == kQualifiedRecord) {
      subject.name = record;
    } else if (!record.empty()) {
      subject = {space, name == kRecord ? simple : absl::StrCat(topic, "-", simple)};
    }
    if (!group.empty()) subject.group = group;
    if (!artifact.empty()) subject.name = artifact;
    if (subject.group.empty()) subject.group = "default";
    return subject;
  };
}

absl::StatusOr<Framing> ReadApicurioFraming(const Options& own, ConverterRole role,
                                            const RegistrySettings& registry,
                                            bool may_add_headers) {
  const bool is_v2 = registry.api == RegistryApi::kApicurio2;
  Framing framing;
  ASSIGN_OR_RETURN(const bool in_headers, own.Boolean("headers.enabled", is_v2));
  if (in_headers && may_add_headers) framing.kind = Framing::Kind::kHeaders;
  const std::string part = role == ConverterRole::kKey ? "key" : "value";
  const std::string id = absl::StrCat(part, registry.content_ids ? ".contentId" : ".globalId");
  framing.id_header = own.String(absl::StrCat("headers.", id, ".name"), "apicurio." + id);
  framing.encoding_header = absl::StrCat("apicurio.", part, ".encoding");

  ASSIGN_OR_RETURN(const bool as_confluent, own.Boolean("as-confluent", false));
  const std::string handler = SimpleClassName(own.String("id-handler", ""));
  const std::map<std::string, size_t> widths = {{"", is_v2 && !as_confluent ? 8 : 4},
                                                {"defaultidhandler", 8},
                                                {"legacy8byteidhandler", 8},
                                                {"default4byteidhandler", 4},
                                                {"legacy4byteidhandler", 4}};
  if (!widths.contains(handler))
    return own.Invalid("id-handler", "must be one of Apicurio's own, for ids of 4 or 8 bytes");
  framing.id_bytes = widths.at(handler);
  return framing;
}

}  // namespace

absl::StatusOr<Converter> MakeApicurioAvroConverter(const ConverterSettings& settings,
                                                    ConverterRole role,
                                                    const RegistryAccess& access) {
  const Options own = settings.options.Scope(kApicurioKeys);
  ASSIGN_OR_RETURN(RegistrySettings registry, ReadApicurioRegistry(settings.options, access));
  RETURN_IF_ERROR(own.Word("avro.encoding", "", {"binary"}).status());
  ASSIGN_OR_RETURN(const bool whole,
                   own.Boolean("dereference-schema", registry.api == RegistryApi::kApicurio2));
  ASSIGN_OR_RETURN(BodyFormat format,
                   ReadAvroFormat(settings.options, role,
                                  {.is_apicurio = true,
                                   .scale_comes_last = registry.api == RegistryApi::kApicurio3,
                                   .with_references = !whole}));
  ASSIGN_OR_RETURN(Framing framing,
                   ReadApicurioFraming(own, role, registry, access.may_add_headers));
  ASSIGN_OR_RETURN(SubjectStrategy strategy, ReadArtifactStrategy(own, role));
  return MakeRegisteredConverter(settings, role, access, std::move(registry), std::move(format),
                                 std::move(framing), std::move(strategy));
}

absl::StatusOr<Converter> MakeApicurioJsonConverter(const ConverterSettings& settings,
                                                    ConverterRole role,
                                                    const RegistryAccess& access) {
  const Options own = settings.options.Scope(kApicurioKeys);
  ASSIGN_OR_RETURN(RegistrySettings registry, ReadApicurioRegistry(settings.options, access));
  registry.is_avro = false;
  // This converter has one kind of id in each version, whatever the keys about framing say.
  registry.content_ids = registry.api == RegistryApi::kApicurio3;
  RETURN_IF_ERROR(ReadApicurioFraming(own, role, registry, false).status());
  ASSIGN_OR_RETURN(const JsonStyle style, ReadJsonStyle(settings.options, role));
  BodyFormat format = {
      [style](const Schema& schema) -> absl::StatusOr<SchemaText> {
        Arena arena;
        TextWriter out(arena);
        RETURN_IF_ERROR(AppendJsonSchema(schema, style, out));
        return SchemaText{"", WithoutSurrogateEscapes(out.text()), {}};
      },
      [style](const Schema& schema, absl::string_view) -> absl::StatusOr<BodyWriter> {
        return [writer = JsonValueWriter(schema, style)](const Value& value, TextWriter& out) {
          return writer.Append(value, out);
        };
      },
      style.replace_nulls};
  ASSIGN_OR_RETURN(SubjectStrategy strategy, ReadArtifactStrategy(own, role));
  return MakeRegisteredConverter(settings, role, access, std::move(registry), std::move(format),
                                 {.kind = Framing::Kind::kJson}, std::move(strategy));
}

}  // namespace walpost
