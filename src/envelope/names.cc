#include "walpost/envelope/names.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/text/java_string.h"

namespace walpost {
namespace {

constexpr size_t kMaxTopicLength = 249;
constexpr char kSchemaStrategy[] = "io.debezium.schema.SchemaTopicNamingStrategy";
constexpr char kDefaultStrategy[] = "io.debezium.schema.DefaultTopicNamingStrategy";

bool FitsTopic(char16_t unit) {
  return unit < 128 && (absl::ascii_isalnum(unit) || unit == '.' || unit == '_' || unit == '-');
}

absl::StatusOr<std::string> ReadTopicPart(const Options& options, absl::string_view key,
                                          absl::string_view fallback) {
  std::string part = options.String(key, fallback);
  if (absl::c_all_of(part, FitsTopic)) return part;
  return options.Invalid(key, "may hold only letters, digits, '.', '_' and '-'");
}

absl::StatusOr<NameAdjustment> ReadAdjustment(const Options& options, absl::string_view key) {
  return options.Choice(key, NameAdjustment::kNone,
                        {{"none", NameAdjustment::kNone},
                         {"avro", NameAdjustment::kAvro},
                         {"avro_unicode", NameAdjustment::kAvroUnicode}});
}

}  // namespace

absl::StatusOr<Names> Names::Read(const Options& options, absl::string_view topic_prefix) {
  Names names;
  names.prefix_ = std::string(topic_prefix);
  ASSIGN_OR_RETURN(names.delimiter_, ReadTopicPart(options, "topic.delimiter", "."));

  const std::string strategy = options.String("topic.naming.strategy", kSchemaStrategy);
  if (strategy != kSchemaStrategy && strategy != kDefaultStrategy) {
    return options.Invalid(
        "topic.naming.strategy",
        absl::StrCat(strategy, " is not supported; use ", kSchemaStrategy, " or ", kDefaultStrategy,
                     ", and rename topics with RegexRouter"));
  }
  names.topic_has_schema_ = strategy == kSchemaStrategy;

  ASSIGN_OR_RETURN(const std::string heartbeat,
                   ReadTopicPart(options, "topic.heartbeat.prefix", "__debezium-heartbeat"));
  ASSIGN_OR_RETURN(names.heartbeat_topic_, ReadTopicPart(options, "topic.heartbeat.name", ""));
  if (names.heartbeat_topic_.empty()) {
    names.heartbeat_topic_ = absl::StrCat(heartbeat, names.delimiter_, topic_prefix);
  }
  ASSIGN_OR_RETURN(const std::string transaction,
                   ReadTopicPart(options, "topic.transaction", "transaction"));
  names.transaction_topic_ = absl::StrCat(topic_prefix, names.delimiter_, transaction);
  names.message_topic_ = absl::StrCat(topic_prefix, ".message");

  ASSIGN_OR_RETURN(names.schemas_, ReadAdjustment(options, "schema.name.adjustment.mode"));
  ASSIGN_OR_RETURN(names.fields_, ReadAdjustment(options, "field.name.adjustment.mode"));
  // Debezium sees only the connector's own keys, and so not a converter that the worker names.
  for (const char* key : {"key.converter", "value.converter"}) {
    const std::string converter = options.String(key, "");
    if (names.fields_ == NameAdjustment::kNone &&
        absl::EndsWithIgnoreCase(converter, "AvroConverter"))
      names.fields_ = NameAdjustment::kAvro;
  }
  return names;
}

std::string Names::TableTopic(const Table& table) const {
  const std::string schema = topic_has_schema_ ? table.schema + delimiter_ : "";
  std::string topic;
  ForEachUtf16Unit(absl::StrCat(prefix_, delimiter_, schema, table.name), [&topic](char16_t unit) {
    topic += FitsTopic(unit) ? static_cast<char>(unit) : '_';
  });
  return topic.substr(0, kMaxTopicLength);
}

std::string Names::SchemaName(absl::string_view name) const {
  return AdjustName(name, schemas_, /*keep_dots=*/true);
}

std::string Names::FieldName(absl::string_view name) const { return AdjustName(name, fields_); }

}  // namespace walpost
