#include "walpost/pipeline/differences.h"

#include <map>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/convert/converter.h"
#include "walpost/envelope/row_reader.h"
#include "walpost/envelope/stand_ins.h"
#include "walpost/transform/chain.h"

namespace walpost {
namespace {

constexpr size_t kColumnsNamed = 5;

constexpr char kExpansion[] =
    "JSON expansion: every member and digit of a payload is kept, where Debezium rounds numbers, "
    "pads objects in arrays and quotes some valid JSON";
constexpr char kNullWithDefault[] =
    "NULL with a default: it stays NULL, where Debezium sends the default";
constexpr char kOlderDeletes[] = "Older delete options";
constexpr char kZonedEventTime[] =
    "`timestamptz` event time: it works, where Debezium's task fails";
constexpr char kUnconvertible[] =
    "Unconvertible value: Debezium sends null for a NaN and loses the elements of an array of "
    "arrays; here each is a bad event, or null with event.converting.failure.handling.mode=warn";
constexpr char kUnknownType[] =
    "Unknown type: the column is carried as its text, where Debezium leaves it out";
constexpr char kNeedlessNull[] =
    "Needless null: a value or its placeholder is sent, where Debezium sometimes sends null";
constexpr char kMaskedCitext[] = "Masked `citext`: the mask holds, where Debezium sends the text";
constexpr char kUnsafeMask[] =
    "Mask that cannot hold: the table is refused, where Debezium sends the value in the clear";
constexpr char kKeyOutsideIdentity[] =
    "Key outside the replica identity: a delete holds the stream, where Debezium invents a key";
constexpr char kExcludedKey[] =
    "Excluded key column: snapshot rows have their real key, where Debezium gives them all an "
    "empty one";
constexpr char kCountedMessages[] =
    "Counted messages: transaction metadata counts logical messages under one name, where Debezium "
    "prints a Java object";
constexpr char kFloatDigits[] =
    "Float digits: always the shortest, where Debezium before Java 19 writes more for some values";
constexpr char kNumericLength[] =
    "Length of `numeric`: its source length in the stream is always 131089, where Debezium gives 0 "
    "in some rows of a table with a domain over an enum";
constexpr char kOverlappingRules[] =
    "Overlapping column rules: a mask always holds, where Debezium lets another rule on the same "
    "column switch it off";
constexpr char kReselected[] =
    "Reselected value: it is truncated or hashed like any other, where Debezium sends it whole";
constexpr char kTruncation[] =
    "Truncation: text is cut before a character that Debezium would cut in half";
constexpr char kNanosecondDeletes[] =
    "Deletes in nanoseconds: the old row has zero for a NOT NULL timestamp that it lacks, where "
    "Debezium's task fails";
constexpr char kFatalRecords[] =
    "Records that a transform cannot take: a null row, an infinite time or a value with no fields "
    "goes on, where Debezium's task fails";
constexpr char kBareCloudEvents[] =
    "CloudEvents without metadata: such a record holds the stream, where Debezium sends null";
constexpr char kTombstones[] =
    "Tombstones in transforms: they pass MaskField and DecodeLogicalDecodingMessageContent, where "
    "Debezium's task fails";

// Those that walpost.compatibility=debezium removes.
constexpr const char* kCopied[] = {kExpansion, kNullWithDefault, kUnconvertible, kUnknownType,
                                   kNeedlessNull};

bool IsDomainOverEnum(const Column& column) {
  return column.type->kind == TypeInfo::Kind::kDomain &&
         RootType::Of(column).info->kind == TypeInfo::Kind::kEnum;
}

class DifferenceFinder {
 public:
  DifferenceFinder(const Settings& settings, std::vector<Stage> chain, RowSettings rows)
      : settings_(settings), chain_(std::move(chain)), rows_(std::move(rows)) {}

  void LookAtTransforms() {
    for (const Stage& stage : chain_) {
      const bool decodes = stage.transform.class_name == "DecodeLogicalDecodingMessageContent";
      if (decodes || stage.transform.class_name == "MaskField") found_[kTombstones];
      for (const char* name : {"HeaderToValue", "TimezoneConverter", "SetSchemaMetadata"}) {
        if (stage.transform.class_name == name) found_[kFatalRecords];
      }
      for (const std::string& note : stage.transform.notes) {
        if (absl::StartsWith(note, kOlderDeletes)) noted_.emplace(kOlderDeletes);
      }
      if (stage.transform.expands_json) noted_.emplace("JSON expansion");
      const std::optional<RouterColumns>& router = stage.transform.usage.router;
      if (stage.transform.expands_json && !UsesRegistry(settings_.value_converter.class_name))
        found_[kExpansion];
      if (router) event_times_.insert(router->timestamp);
    }
  }

  void LookAtConfig() {
    if (absl::EndsWithIgnoreCase(settings_.value_converter.class_name, "CloudEventsConverter"))
      found_[kBareCloudEvents];
    const bool truncates = Sets("column.truncate.");
    if (truncates) found_[kTruncation];
    if (!settings_.reselections.empty() && (truncates || Sets("column.mask.hash.")))
      found_[kReselected];
    if (Sets("column.mask.") && (truncates || Sets(".propagate.source.type")))
      found_[kOverlappingRules];
    if (settings_.options.Boolean("provide.transaction.metadata", false).value_or(false))
      found_[kCountedMessages];
    if (settings_.dead_letters.tolerate_errors) {
      found_[absl::StrCat("`errors.tolerance=all`: bad events go to the topic ",
                          settings_.dead_letters.topic, ", where Debezium discards them")];
    }
  }

  void LookAt(const Table& table) {
    const Usage usage = ChainUsage(chain_, rows_.names.TableTopic(table));
    for (const int cell : rows_.columns.KeyColumns(table)) {
      if (!usage.uses_key) break;
      const Column& column = table.columns[cell];
      const std::string name = absl::StrCat(table.QualifiedName(), ".", column.name);
      if (!rows_.columns.Includes(table, column)) found_[kExcludedKey].push_back(name);
      if (rows_.columns.Masks(table, column)) found_[kUnsafeMask].push_back(name);
      if (!column.in_replica_identity && !settings_.skipped.deletes &&
          absl::c_any_of(table.columns, std::mem_fn(&Column::in_replica_identity)))
        found_[kKeyOutsideIdentity].push_back(name);
    }
    for (const Column& column : table.columns) {
      const bool read = !usage.columns ||
                        absl::c_linear_search(*usage.columns, rows_.names.FieldName(column.name));
      if (!read || !rows_.columns.Includes(table, column)) continue;
      for (const char* difference :
           DifferencesOf(table, column, /*routed=*/usage.router.has_value()))
        found_[difference].push_back(absl::StrCat(table.QualifiedName(), ".", column.name));
    }
  }

  std::vector<std::string> Sentences() const {
    std::vector<std::string> sentences;
    for (const auto& [difference, columns] : found_) {
      const bool is_copied = IsCopied(difference);
      if (is_copied && CopiesDebezium(settings_.options)) continue;
      std::string& sentence = sentences.emplace_back(difference);
      if (is_copied) absl::StrAppend(&sentence, "; ", kCopyDebezium, " does as Debezium does");
      if (columns.empty()) continue;
      const size_t named = std::min(columns.size(), kColumnsNamed);
      absl::StrAppend(&sentence, ". It concerns ",
                      absl::StrJoin(std::span(columns).first(named), ", "));
      if (named < columns.size())
        absl::StrAppend(&sentence, " and ", columns.size() - named, " more");
    }
    return sentences;
  }

  PossibleDifferences Subjects() const {
    PossibleDifferences subjects;
    for (const std::string& subject : noted_) subjects[subject];
    for (const auto& [difference, columns] : found_)
      subjects[difference.substr(0, difference.find(": "))] = columns;
    return subjects;
  }

 private:
  bool IsCopied(const std::string& difference) const {
    const bool needs_nulls = difference == kUnconvertible || difference == kNeedlessNull;
    return absl::c_linear_search(kCopied, difference) && !(needs_nulls && rows_.nulls_are_unsafe);
  }

  bool Sets(absl::string_view part_of_key) const {
    return absl::c_any_of(settings_.options.Written(), [&](const auto& entry) {
      return absl::StrContains(entry.first, part_of_key);
    });
  }

  std::vector<const char*> DifferencesOf(const Table& table, const Column& column,
                                         bool routed) const {
    const RootType type = RootType::Of(column);
    TypeModes known = rows_.types;
    if (known.unknown == TypeModes::Unknown::kText) known.unknown = TypeModes::Unknown::kOmit;
    const std::optional<Codec> codec = FindCodec(type, known);
    if (!codec && rows_.types.unknown == TypeModes::Unknown::kText) return {kUnknownType};
    if (!codec) return {};

    std::vector<const char*> differences;
    const std::string& name = type.info->name;
    // Debezium's router replaces a NULL whatever the converter is told.
    const std::string ignores_defaults =
        settings_.value_converter.options.String("ignore.default.for.nullables", "");
    const bool same_nulls =
        absl::EqualsIgnoreCase(ignores_defaults, "false") ||
        (!routed && !ignores_defaults.empty()) ||
        settings_.value_converter.options.Boolean("replace.null.with.default", false)
            .value_or(false) ||
        (!routed && settings_.value_converter.options.Find("replace.null.with.default"));
    if (Arena arena;
        column.nullable && !same_nulls && !SchemaDefault(column, *codec, arena).is_null()) {
      differences.push_back(kNullWithDefault);
    }
    if (routed && name == "timestamptz" && event_times_.contains(column.name))
      differences.push_back(kZonedEventTime);
    if (type.info->kind == TypeInfo::Kind::kArray ||
        (name == "numeric" && known.decimal == TypeModes::DecimalMode::kPrecise &&
         !rows_.null_on_failure)) {
      differences.push_back(kUnconvertible);
    }
    if (name == "name" || (name == "time" && known.time == TypeModes::Time::kStructured) ||
        (name == "bytea" && !routed && known.binary != TypeModes::Binary::kBytes)) {
      differences.push_back(kNeedlessNull);
    }
    if (name == "timestamp" && known.time == TypeModes::Time::kNanoseconds && !column.nullable &&
        table.replica_identity != 'f')
      differences.push_back(kNanosecondDeletes);
    if (name == "numeric" && type.modifier < 0 && Sets(".propagate.source.type") &&
        absl::c_any_of(table.columns, IsDomainOverEnum))
      differences.push_back(kNumericLength);
    if (!rows_.columns.Treatment(table, column, codec->schema).fault.ok())
      differences.push_back(kUnsafeMask);
    if (name == "citext" && Sets("column.mask.") && rows_.columns.InReports(table, column))
      differences.push_back(kMaskedCitext);
    if (codec->schema.type == Type::kFloat32 || codec->schema.type == Type::kFloat64)
      differences.push_back(kFloatDigits);
    return differences;
  }

  const Settings& settings_;
  std::vector<Stage> chain_;
  RowSettings rows_;
  std::set<std::string> event_times_;
  std::set<std::string> noted_;  // Subjects that the transforms' own notes speak of.
  std::map<std::string, std::vector<std::string>> found_;  // With the columns concerned.
};

absl::StatusOr<DifferenceFinder> LookForDifferences(const Settings& settings,
                                                    std::span<const Table> tables) {
  ASSIGN_OR_RETURN(std::vector<Stage> chain, ReadChain(settings));
  ASSIGN_OR_RETURN(RowSettings rows, RowSettings::Read(settings.options, settings.topic_prefix));
  DifferenceFinder finder(settings, std::move(chain), std::move(rows));
  finder.LookAtTransforms();
  finder.LookAtConfig();
  for (const Table& table : tables) finder.LookAt(table);
  return finder;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FindDifferences(const Settings& settings,
                                                         std::span<const Table> tables) {
  ASSIGN_OR_RETURN(const DifferenceFinder finder, LookForDifferences(settings, tables));
  return finder.Sentences();
}

absl::StatusOr<PossibleDifferences> FindPossibleDifferences(const Settings& settings,
                                                            std::span<const Table> tables) {
  ASSIGN_OR_RETURN(const DifferenceFinder finder, LookForDifferences(settings, tables));
  return finder.Subjects();
}

}  // namespace walpost
