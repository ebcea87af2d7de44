#include "walpost/envelope/stand_ins.h"

#include <openssl/evp.h>

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/text/java_text.h"

namespace walpost {
namespace {

constexpr absl::string_view kTypesWithDefaults[] = {
    "bit",    "varbit", "bool", "bpchar", "varchar",   "text",        "numeric",
    "float4", "float8", "int2", "int4",   "int8",      "json",        "jsonb",
    "xml",    "uuid",   "date", "time",   "timestamp", "timestamptz", "interval"};

constexpr absl::string_view kClockWords[] = {"CURRENT_TIMESTAMP", "CURRENT_TIME", "CURRENT_DATE",
                                             "LOCALTIME", "LOCALTIMESTAMP"};

bool IsComputed(absl::string_view expression) {
  if (absl::c_linear_search(kClockWords, expression)) return true;
  absl::ConsumePrefix(&expression, "(");
  const auto* end = absl::c_find_if_not(expression, [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '_' || letter == '.';
  });
  return end != expression.begin() && end != expression.end() && *end == '(';
}

// The first quoted literal, or the whole expression if it has none.
std::string FirstLiteral(absl::string_view expression) {
  const size_t open = expression.find('\'');
  if (open == absl::string_view::npos) return std::string(expression);
  size_t close = expression.find('\'', open + 1);
  while (close != absl::string_view::npos && expression.substr(close, 2) == "''") {
    close = expression.find('\'', close + 2);
  }
  return absl::StrReplaceAll(expression.substr(open + 1, close - open - 1), {{"''", "'"}});
}

std::optional<std::string> ComputedDefaultText(absl::string_view type, const Codec& codec) {
  if (type == "interval") return std::nullopt;
  if (type == "json" || type == "jsonb") return "{}";
  if (type == "uuid") return "00000000-0000-0000-0000-000000000000";
  if (type == "numeric" && codec.zero == "0") return "0.0";
  return codec.zero;
}

// A literal has the digits that were typed, and a cell has those of the column's scale.
std::optional<std::string> AtColumnScale(const std::string& literal, int32_t modifier) {
  Arena arena;
  const std::optional<Decimal> decimal =
      ParseDecimal(literal, modifier < 4 ? 0 : (modifier - 4) & 0x7ff, arena);
  if (!decimal) return std::nullopt;
  if (modifier < 4) return literal;
  std::string text;
  AppendPlainDecimal(decimal->unscaled, decimal->scale, text);
  return text;
}

// The default as the text of a cell.
std::optional<std::string> DefaultText(const Column& column, const Codec& codec) {
  if (!column.default_expression) return std::nullopt;
  const std::string& expression = *column.default_expression;
  const std::string& type = column.type->name;
  if (absl::StartsWith(expression, "NULL::")) return std::nullopt;
  if (column.type->kind == TypeInfo::Kind::kEnum) {
    if (!absl::StartsWith(expression, "'")) return std::nullopt;
    return FirstLiteral(expression);
  }
  if (!absl::c_linear_search(kTypesWithDefaults, type)) return std::nullopt;
  if (IsComputed(expression)) return ComputedDefaultText(type, codec);
  const std::string literal = FirstLiteral(expression);
  if (type == "bool") return literal == "true" ? "t" : "f";
  if (type == "numeric") return AtColumnScale(literal, column.type_modifier);
  if (type == "uuid" && literal.size() != 36) return std::nullopt;
  return literal;
}

// java.util.UUID.nameUUIDFromBytes: version 3, with no namespace.
Parsed NameUuid(absl::string_view name, Arena& memory) {
  unsigned char hash[16];
  if (EVP_Digest(name.data(), name.size(), hash, nullptr, EVP_md5(), nullptr) != 1) {
    return std::nullopt;
  }
  hash[6] = (hash[6] & 0x0f) | 0x30;
  hash[8] = (hash[8] & 0x3f) | 0x80;
  std::string uuid(EncodeHex({reinterpret_cast<const char*>(hash), sizeof(hash)}, memory));
  for (const size_t dash : {8, 13, 18, 23}) uuid.insert(dash, 1, '-');
  return Value::Text(memory.Copy(uuid));
}

Parsed ArrayPlaceholder(absl::string_view element, const Schema& items, absl::string_view mark,
                        Arena& memory) {
  if (element == "uuid") {
    const Parsed uuid = NameUuid(mark, memory);
    return uuid ? Parsed(MakeItems({*uuid}, memory)) : std::nullopt;
  }
  if (items.type == Type::kString || element == "bytea") {
    return MakeItems({Value::Text(mark)}, memory);
  }
  if (element != "int4" && element != "int8" && element != "date") return std::nullopt;
  const std::span<Value> bytes = memory.Allocate<Value>(mark.size());
  absl::c_transform(mark, bytes.begin(),
                    [](char byte) { return Value::Integer(static_cast<int8_t>(byte)); });
  return Value::Items(bytes);
}

}  // namespace

Value SchemaDefault(const Column& column, const Codec& codec, Arena& memory) {
  const std::optional<std::string> text = DefaultText(column, codec);
  if (!text || codec.schema.type == Type::kStruct) return {};
  return codec.Parse(memory.Copy(*text), memory).value_or(Value());
}

bool MayBeLarge(RootType type) {
  constexpr absl::string_view kLargeTypes[] = {"vector",    "halfvec", "sparsevec", "geometry",
                                               "geography", "path",    "polygon"};
  return type.info->kind == TypeInfo::Kind::kArray ||
         absl::c_linear_search(kLargeTypes, type.info->name);
}

Parsed ToastPlaceholder(RootType type, const Codec& codec, const TypeModes& modes, Arena& memory) {
  const absl::string_view mark = memory.Copy(modes.placeholder);
  const Schema& schema = codec.schema;
  if (type.info->name == "hstore") {
    const std::string escaped = absl::StrReplaceAll(mark, {{"\\", "\\\\"}, {"\"", "\\\""}});
    return codec.Parse(memory.Copy(absl::StrCat("\"", escaped, "\"=>\"", escaped, "\"")), memory);
  }
  if (schema.type == Type::kString ||
      (schema.type == Type::kBytes && schema.name != kDecimalName)) {
    return Value::Text(mark);
  }
  if (type.info->kind != TypeInfo::Kind::kArray) return std::nullopt;
  return ArrayPlaceholder(type.info->base->name, *schema.items, mark, memory);
}

}  // namespace walpost
