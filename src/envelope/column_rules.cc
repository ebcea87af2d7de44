#include "walpost/envelope/column_rules.h"

#include <algorithm>
#include <climits>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/envelope/codec.h"
#include "walpost/text/java_string.h"

namespace walpost {
namespace {

constexpr int kMaxStars = 1 << 20;

// A column's length and scale as the JDBC driver reports them.
struct JdbcSize {
  int length = INT_MAX;
  std::optional<int> scale = 0;
};

constexpr std::pair<absl::string_view, JdbcSize> kFixedSizes[] = {
    {"bool", {1}}, {"char", {1}},      {"int2", {5}},        {"int4", {10}}, {"int8", {19}},
    {"oid", {10}}, {"float4", {8, 8}}, {"float8", {17, 17}}, {"date", {13}}};

// With no fraction of a second.
constexpr std::pair<absl::string_view, int> kClockLengths[] = {
    {"time", 8}, {"timetz", 14}, {"timestamp", 22}, {"timestamptz", 28}};

JdbcSize SizeOf(RootType type, bool for_snapshot) {
  const bool array = type.info->kind == TypeInfo::Kind::kArray;
  const std::string& name = array ? type.info->base->name : type.info->name;
  const int32_t modifier = type.modifier;
  if (name == "interval") return {49, std::min(modifier & 0xffff, 6)};
  for (const auto& [fixed, size] : kFixedSizes) {
    if (name == fixed) return size;
  }
  for (const auto& [clock, length] : kClockLengths) {
    const int places = modifier < 0 ? 6 : modifier;
    if (name == clock) return {length + (places == 0 ? 0 : 1 + std::max(places, 2)), places};
  }
  if (modifier < 0 && name == "numeric")
    return for_snapshot && !array ? JdbcSize{0, std::nullopt} : JdbcSize{131'089};
  if (modifier < 0) return {};
  if (name == "numeric") return {(modifier - 4) >> 16, (modifier - 4) & 0xffff};
  if (name == "varchar" || name == "bpchar") return {modifier - 4};
  return {name == "bit" || name == "varbit" ? modifier : INT_MAX};
}

// The type's name as the JDBC driver reports it.
std::string JdbcTypeName(const Column& column) {
  const std::string& name = column.type->name;
  if (!absl::StartsWith(column.default_expression.value_or(""), "nextval(")) return name;
  if (name == "int2") return "smallserial";
  if (name == "int4") return "serial";
  return name == "int8" ? "bigserial" : name;
}

bool IsCharacterType(const TypeInfo& type) {
  constexpr absl::string_view kNames[] = {"text", "varchar", "bpchar", "char", "name", "citext"};
  return type.kind == TypeInfo::Kind::kEnum || absl::c_linear_search(kNames, type.name);
}

Rewrite CutText(size_t length) {
  return [length](Value value, Arena&) {
    return value.is_null() ? value : Value::Text(Utf16Prefix(value.text(), length));
  };
}

ColumnTreatment Truncation(int length, JdbcSize size, const Schema& schema) {
  if (size.length <= length) return {};
  ColumnTreatment treatment{nullptr, {{"truncateLength", absl::StrCat(length)}}};
  if (schema.type == Type::kString) treatment.in_record = CutText(length);
  if (schema.type == Type::kBytes && schema.name.empty()) {
    treatment.in_record = [length](Value value, Arena&) {
      return value.is_null() ? value : Value::Text(value.text().substr(0, length));
    };
  }
  return treatment;
}

ColumnTreatment Description(const Column& column, JdbcSize size) {
  ColumnTreatment treatment;
  const auto add = [&](absl::string_view name, const absl::AlphaNum& value) {
    treatment.schema_parameters.emplace_back(absl::StrCat("__debezium.source.column.", name),
                                             absl::StrCat(value));
  };
  add("type", absl::AsciiStrToUpper(JdbcTypeName(column)));
  add("length", size.length);
  if (size.scale) add("scale", *size.scale);
  add("name", column.name);
  return treatment;
}

// The number in a key of the form `prefix`N.chars.
std::optional<int> LengthInKey(absl::string_view key, absl::string_view prefix) {
  int length = 0;
  if (!absl::ConsumePrefix(&key, prefix) || !absl::ConsumeSuffix(&key, ".chars") ||
      !absl::SimpleAtoi(key, &length) || length < 0) {
    return std::nullopt;
  }
  return length;
}

// The key holds the salt, so errors name only its start.
absl::StatusOr<Rewrite> HashInKey(absl::string_view rest) {
  const bool serialised = !absl::ConsumePrefix(&rest, "v2.");
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(rest, absl::MaxSplits(".with.salt.", 1));
  if (parts.second.empty()) {
    return absl::InvalidArgumentError(
        "`column.mask.hash`: write the key as column.mask.hash.v2.ALGORITHM.with.salt.SALT");
  }
  Rewrite hash = HashMask(parts.first, std::string(parts.second), serialised);
  if (hash) return hash;
  return absl::InvalidArgumentError(
      absl::StrCat("`column.mask.hash`: there is no algorithm called ", parts.first,
                   "; use one such as SHA-256"));
}

}  // namespace

absl::StatusOr<ColumnRules> ColumnRules::Read(const Options& options) {
  ColumnRules rules;
  ASSIGN_OR_RETURN(rules.filter_, ReadNameFilter(options, "column"));
  for (const char* family : {"column.mask.", "column.truncate."}) {
    for (const auto& entry : options.Scope(family).All()) {
      RETURN_IF_ERROR(rules.ReadRule(options, family + entry.first));
    }
  }
  RETURN_IF_ERROR(rules.ReadRule(options, "column.propagate.source.type"));
  RETURN_IF_ERROR(rules.ReadRule(options, "datatype.propagate.source.type"));
  absl::c_stable_sort(rules.rules_, [](const Rule& a, const Rule& b) { return a.kind < b.kind; });
  RETURN_IF_ERROR(rules.ReadKeyColumns(options));
  return rules;
}

absl::Status ColumnRules::ReadRule(const Options& options, const std::string& key) {
  Rule rule;
  absl::string_view rest = key;
  if (absl::EndsWith(key, ".propagate.source.type")) {
    const bool by_column = absl::StartsWith(key, "column.");
    rule.kind = by_column ? Rule::Kind::kDescribeColumn : Rule::Kind::kDescribeType;
  } else if (absl::ConsumePrefix(&rest, "column.mask.hash.")) {
    rule.kind = Rule::Kind::kHash;
    ASSIGN_OR_RETURN(rule.mask, HashInKey(rest));
  } else if (const std::optional<int> length = LengthInKey(key, "column.truncate.to.")) {
    rule.kind = Rule::Kind::kTruncate;
    rule.length = *length;
  } else if (const std::optional<int> count = LengthInKey(key, "column.mask.with.")) {
    if (*count > kMaxStars) return options.Invalid(key, absl::StrCat("the most is ", kMaxStars));
    rule.mask = [stars = std::string(*count, '*')](Value, Arena&) { return Value::Text(stars); };
  } else {
    return options.Invalid(key, "write column.mask.with.N.chars or column.truncate.to.N.chars");
  }
  absl::StatusOr<std::vector<Regex>> patterns = ReadPatterns(options, key);
  if (!patterns.ok() && rule.kind == Rule::Kind::kHash) {
    return options.Invalid("column.mask.hash", "its list holds an invalid regular expression");
  }
  ASSIGN_OR_RETURN(rule.names.include, std::move(patterns));
  if (!rule.names.include.empty()) rules_.push_back(std::move(rule));
  return absl::OkStatus();
}

absl::Status ColumnRules::ReadKeyColumns(const Options& options) {
  constexpr char kKey[] = "message.key.columns";
  for (const absl::string_view entry :
       absl::StrSplit(options.String(kKey, ""), ';', absl::SkipWhitespace())) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(entry, absl::MaxSplits(':', 1));
    if (absl::StripAsciiWhitespace(parts.second).empty()) {
      return options.Invalid(kKey, "write each entry as schema.table:column,column");
    }
    for (const absl::string_view column :
         absl::StrSplit(parts.second, ',', absl::SkipWhitespace())) {
      absl::StatusOr<Regex> regex =
          Regex::Compile(absl::StrCat(absl::StripAsciiWhitespace(parts.first), ".",
                                      absl::StripAsciiWhitespace(column)),
                         Regex::Case::kInsensitive);
      if (!regex.ok()) return options.Invalid(kKey, regex.status().message());
      ChosenColumn& chosen = key_columns_.emplace_back(ChosenColumn{*std::move(regex)});
      if (parts.first.find_first_of("*+?|[(") != parts.first.npos ||
          column.find_first_of("*+?|[(.\\^$") != column.npos) {
        continue;
      }
      regex = Regex::Compile(absl::StripAsciiWhitespace(parts.first), Regex::Case::kInsensitive);
      if (regex.ok()) chosen.table = *std::move(regex);
      chosen.name = std::string(absl::StripAsciiWhitespace(column));
    }
  }
  return absl::OkStatus();
}

bool ColumnRules::Includes(const Table& table, const Column& column) const {
  return filter_.Allows(absl::StrCat(table.QualifiedName(), ".", column.name));
}

const ColumnRules::Rule* ColumnRules::FindRule(const Table& table, const Column& column) const {
  for (const Rule& rule : rules_) {
    if (rule.kind == Rule::Kind::kDescribeType && column.type == nullptr) continue;
    const std::string last =
        rule.kind == Rule::Kind::kDescribeType ? JdbcTypeName(column) : column.name;
    if (rule.names.Allows(absl::StrCat(table.QualifiedName(), ".", last))) return &rule;
  }
  return nullptr;
}

bool ColumnRules::Masks(const Table& table, const Column& column) const {
  const Rule* rule = FindRule(table, column);
  return rule != nullptr && rule->mask != nullptr;
}

Rewrite ColumnRules::InReports(const Table& table, const Column& column) const {
  const Rule* rule = FindRule(table, column);
  if (rule == nullptr) return nullptr;
  return rule->kind == Rule::Kind::kTruncate ? CutText(rule->length) : rule->mask;
}

ColumnTreatment ColumnRules::Treatment(const Table& table, const Column& column,
                                       const Schema& schema) const {
  const Rule* rule = FindRule(table, column);
  if (rule == nullptr) return {};

  const RootType type = RootType::Of(column);
  const JdbcSize size = SizeOf(type, table.for_snapshot);
  if (rule->kind == Rule::Kind::kTruncate) return Truncation(rule->length, size, schema);
  if (!rule->mask) return Description(column, size);

  ColumnTreatment treatment{rule->mask, {{"masked", "true"}}};
  if (!IsCharacterType(*type.info)) {
    treatment.in_record = [](Value, Arena&) { return Value(); };
    treatment.fault = TableFault(
        "`column.mask.*` names ", table.QualifiedName(), ".", column.name,
        ", but masks apply to text, and its type is ", type.info->name,
        "; hide it with `column.exclude.list`, or take it out of the mask to send it in the clear");
  } else if (rule->kind == Rule::Kind::kHash) {
    treatment.in_record = [hash = rule->mask, cut = CutText(size.length)](
                              Value value, Arena& arena) { return cut(hash(value, arena), arena); };
  }
  return treatment;
}

std::vector<int> ColumnRules::ChosenKey(const Table& table) const {
  std::vector<int> key;
  for (const ChosenColumn& chosen : key_columns_) {
    for (int i = 0; i < std::ssize(table.columns); ++i) {
      const std::string name = absl::StrCat(table.QualifiedName(), ".", table.columns[i].name);
      if (chosen.pattern.Matches(name) && !absl::c_linear_search(key, i)) key.push_back(i);
    }
  }
  return key;
}

std::vector<int> ColumnRules::KeyColumns(const Table& table) const {
  std::vector<int> key = ChosenKey(table);
  if (!key.empty()) return key;
  return table.record_key.empty() ? table.key : table.record_key;
}

absl::Status ColumnRules::CheckKey(const Table& table) const {
  // Debezium makes a key of the columns that are left, and so sends the row under another key.
  for (const ChosenColumn& chosen : key_columns_) {
    const auto is_it = [&](const Column& column) {
      return absl::EqualsIgnoreCase(column.name, chosen.name);
    };
    if (!chosen.table || !chosen.table->Matches(table.QualifiedName()) ||
        absl::c_any_of(table.columns, is_it)) {
      continue;
    }
    return TableFault("`message.key.columns` names the column '", chosen.name,
                      "', which the changes of ", table.QualifiedName(),
                      " lack; name the columns that they have");
  }
  if (!table.key_fault.empty() && ChosenKey(table).empty()) return TableFault(table.key_fault);
  return absl::OkStatus();
}

absl::Status ColumnRules::CheckKeyIsUnmasked(const Table& table) const {
  for (const int cell : KeyColumns(table)) {
    if (!Masks(table, table.columns[cell])) continue;
    return TableFault(
        "`column.mask.*` names ", table.QualifiedName(), ".", table.columns[cell].name,
        ", which is part of the key, and a key is never masked; key the table by other "
        "columns with `message.key.columns`, or take it out of the mask to send it in the clear");
  }
  return absl::OkStatus();
}

}  // namespace walpost
