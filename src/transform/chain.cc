#include "walpost/transform/chain.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/open_document.h"

namespace walpost {
namespace {

constexpr absl::string_view kConnectPackage = "org.apache.kafka.connect.transforms.";
constexpr absl::string_view kDebeziumPackage = "io.debezium.transforms.";
constexpr absl::string_view kOutboxPackage = "io.debezium.transforms.outbox.";
constexpr absl::string_view kPartitionsPackage = "io.debezium.transforms.partitions.";
constexpr absl::string_view kPostgresPackage = "io.debezium.connector.postgresql.transforms.";
constexpr absl::string_view kTracingPackage = "io.debezium.transforms.tracing.";

struct TransformClass {
  absl::string_view package;
  absl::string_view name;
  TransformFactory* make;
  bool has_sides;  // Its name is followed by $Key or $Value.
};

constexpr TransformClass kTransformClasses[] = {
#define WALPOST_TRANSFORM(package, name, has_sides) {package, #name, Make##name, has_sides},
#include "walpost/transform/classes.inc"
#undef WALPOST_TRANSFORM
};

absl::StatusOr<Transform> MakeTransform(TransformConfig config) {
  ASSIGN_OR_RETURN(const std::string type, config.options.Required("type"));
  const absl::string_view name = absl::string_view(type).substr(0, type.find('$'));
  const absl::string_view side = absl::string_view(type).substr(name.size());
  const bool is_key = absl::EqualsIgnoreCase(side, "$Key");
  config.side = is_key ? Side::kKey : Side::kValue;
  for (const TransformClass& known : kTransformClasses) {
    if (!absl::EqualsIgnoreCase(name, known.name) &&
        !absl::EqualsIgnoreCase(name, absl::StrCat(known.package, known.name))) {
      continue;
    }
    if (known.has_sides ? is_key || absl::EqualsIgnoreCase(side, "$Value") : side.empty()) {
      ASSIGN_OR_RETURN(Transform transform, known.make(config));
      transform.class_name = known.name;
      return transform;
    }
    return config.options.Invalid("type",
                                  absl::StrCat(type, " is not a transform; write ", name,
                                               known.has_sides ? "$Key or $Value" : " alone"));
  }
  const auto list = [](std::string* out, const TransformClass& known) {
    absl::StrAppend(out, known.name);
  };
  return config.options.Invalid(
      "type", absl::StrCat("the transform ", type, " is not supported; walpost has ",
                           absl::StrJoin(kTransformClasses, ", ", list)));
}

// The config counts as asking for it when the value converter does.
bool ConverterReplacesNulls(const ConverterSettings& converter) {
  const bool is_cloud_event =
      absl::EndsWithIgnoreCase(converter.class_name, "CloudEventsConverter");
  return converter.options.Scope(is_cloud_event ? "json." : "")
      .Boolean("replace.null.with.default", false)
      .value_or(false);
}

}  // namespace

std::vector<std::string> TransformClassNames() {
  std::vector<std::string> names;
  for (const TransformClass& known : kTransformClasses) {
    if (known.has_sides) names.push_back(absl::StrCat(known.package, known.name, "$Key"));
    names.push_back(absl::StrCat(known.package, known.name, known.has_sides ? "$Value" : ""));
  }
  return names;
}

absl::StatusOr<std::vector<Stage>> ReadChain(const Settings& settings) {
  const bool replace_nulls =
      CopiesDebezium(settings.options) || ConverterReplacesNulls(settings.value_converter);
  const std::vector<std::string> aliases = settings.options.List("transforms");
  std::vector<Stage> chain;
  for (const std::string& alias : aliases) {
    if (absl::c_count(aliases, alias) > 1) {
      return settings.options.Invalid("transforms", absl::StrCat("lists ", alias, " twice"));
    }
    const Options options = settings.options.Scope(absl::StrCat("transforms.", alias, "."));
    ASSIGN_OR_RETURN(Transform transform,
                     MakeTransform({.options = options, .replace_nulls = replace_nulls}));
    ASSIGN_OR_RETURN(Predicate predicate, Predicate::Read(options, settings.options));
    if (transform.opens) chain.push_back({alias, predicate, MakeOpenDocuments(*transform.opens)});
    chain.push_back({alias, std::move(predicate), std::move(transform)});
  }
  return chain;
}

Usage ChainUsage(const std::vector<Stage>& chain, std::optional<absl::string_view> topic) {
  bool key_was_read = false;
  for (const Stage& stage : chain) {
    const std::optional<bool> applies = stage.predicate.ForTopic(topic);
    if (applies == false) continue;
    Usage usage = stage.transform.usage;
    if (usage.kind == Usage::Kind::kForwards) {
      key_was_read |= usage.uses_key;
      if (!usage.keeps_topic) topic.reset();
      continue;
    }
    if (applies != true) return {.router = usage.router};
    usage.uses_key |= key_was_read;
    return usage;
  }
  return {};
}

std::vector<RouterColumns> RoutersOf(const std::vector<Stage>& chain,
                                     std::optional<absl::string_view> topic) {
  std::vector<RouterColumns> routers;
  for (const Stage& stage : chain) {
    const std::optional<bool> applies = stage.predicate.ForTopic(topic);
    if (applies == false) continue;
    const Usage& usage = stage.transform.usage;
    if (usage.router) routers.push_back(*usage.router);
    if (usage.kind == Usage::Kind::kReplaces && applies) break;  // No change event is left.
    if (!usage.keeps_topic && !usage.router) topic.reset();
  }
  return routers;
}

}  // namespace walpost
