#include "walpost/convert/avro_writer.h"

#include <bit>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/text/java_string.h"
#include "walpost/text/json_text.h"

namespace walpost {
namespace {

constexpr size_t kLongestVarintBytes = 10;

// Zigzag, and then seven bits to a byte.
void AppendAvroLong(int64_t value, TextWriter& out) {
  uint64_t bits = static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
  char* end = out.Reserve(kLongestVarintBytes);
  for (; bits >= 0x80; bits >>= 7) *end++ = static_cast<char>(bits | 0x80);
  *end++ = static_cast<char>(bits);
  out.Commit(end);
}

template <typename Bits>
void AppendLittleEndian(Bits bits, TextWriter& out) {
  char* end = out.Reserve(sizeof(Bits));
  for (size_t i = 0; i < sizeof(Bits); ++i) *end++ = static_cast<char>(bits >> 8 * i);
  out.Commit(end);
}

AvroType::Kind NaturalAvroKind(const Schema& schema) {
  using enum AvroType::Kind;
  // In the order of Type.
  constexpr AvroType::Kind kKinds[] = {kBoolean, kInt,    kInt,   kInt,   kLong, kFloat,
                                       kDouble,  kString, kBytes, kArray, kMap,  kRecord};
  const bool has_odd_keys =
      schema.keys && (schema.keys->type != Type::kString || schema.keys->optional);
  return has_odd_keys ? kArray : kKinds[static_cast<int>(schema.type)];
}

std::string AvroPlace(absl::string_view path) {
  constexpr size_t kShownBytes = 200;
  if (path.empty()) return "the whole value";
  return absl::StrCat("the field ", absl::Utf8SafeCEscape(path.substr(1, kShownBytes)));
}

// What a number of this Connect type counts, as Avro's logical types name it. Empty if no time.
std::string TimeUnitOf(absl::string_view connect_name) {
  if (absl::EndsWith(connect_name, ".Date")) return "date";
  const bool is_timestamp = absl::EndsWith(connect_name, "Timestamp");
  if (!is_timestamp && !absl::EndsWith(connect_name, "Time")) return "";
  return absl::StrCat(is_timestamp ? "timestamp-" : "time-",
                      absl::StrContains(connect_name, ".Micro")  ? "micros"
                      : absl::StrContains(connect_name, ".Nano") ? "nanos"
                                                                 : "millis");
}

// Avro's own rules go by the encoding alone, which a column keeps when its meaning changes.
absl::Status CheckMeaning(const Schema& schema, const AvroType& type, absl::string_view path) {
  if (schema.type == Type::kBytes && type.kind == AvroType::Kind::kString)
    return TableFault(AvroPlace(path), " is bytes or a decimal, but a string in that schema");
  if (schema.DecimalScale() && !type.scale && type.connect_name != schema.name)
    return TableFault(AvroPlace(path), " is a decimal, unlike there");
  const std::string unit = TimeUnitOf(schema.name);
  const std::string stated = type.logical_type.empty()
                                 ? TimeUnitOf(type.connect_name)
                                 : std::string(absl::StripPrefix(type.logical_type, "local-"));
  const bool is_number = type.kind == AvroType::Kind::kInt || type.kind == AvroType::Kind::kLong;
  if (!is_number || unit.empty() || stated.empty() || unit == stated) return absl::OkStatus();
  return TableFault(AvroPlace(path), " is a ", unit, ", but a ", stated, " in that schema");
}

}  // namespace

class AvroWriter::Binder {
 public:
  using enum AvroType::Kind;

  Binder(const AvroStyle& style, Fields fields) : style_(style), fields_(fields) {}

  absl::StatusOr<AvroWriter> Bind(const Schema& schema, const AvroType& stated,
                                  const std::string& path) const {
    AvroWriter writer;
    writer.path_ = path;
    const AvroType* type = ChooseBranch(schema, stated, writer);
    if (type == nullptr) {
      return TableFault(AvroPlace(path), " is of the type ", AvroKindName(NaturalAvroKind(schema)),
                        ", which that schema does not have there");
    }
    if (type->scale && type->scale != schema.DecimalScale())
      return TableFault(AvroPlace(path), " is not a decimal of the scale that that schema has");
    if (fields_ != Fields::kSame) RETURN_IF_ERROR(CheckMeaning(schema, *type, path));
    writer.kind_ = type->kind;
    if (type->kind == kEnum) {
      for (const AvroType::Member& symbol : type->members) writer.symbols_.push_back(symbol.name);
    } else if (type->kind == kRecord) {
      RETURN_IF_ERROR(BindFields(schema.fields, *type, writer));
    } else if (type->kind == kMap) {
      writer.children_.emplace_back().kind_ = kString;
      ASSIGN_OR_RETURN(writer.children_.emplace_back(),
                       Bind(*schema.items, *type->members[0].type, path + "[]"));
    } else if (schema.keys) {
      // An array of entries has the bytes of its keys and values in turn.
      const AvroType& entry = *type->members[0].type;
      if (entry.kind != kRecord) return TableFault(AvroPlace(path), " is a map, unlike there");
      RETURN_IF_ERROR(
          Binder(style_, Fields::kSame)
              .BindFields({{"key", schema.keys}, {"value", schema.items}}, entry, writer));
    } else if (type->kind == kArray) {
      ASSIGN_OR_RETURN(writer.children_.emplace_back(),
                       Bind(*schema.items, *type->members[0].type, path + "[]"));
    }
    return writer;
  }

 private:
  // The branch of the schema's own kind, or else the first that can hold it. Null if none can.
  static const AvroType* ChooseBranch(const Schema& schema, const AvroType& stated,
                                      AvroWriter& writer) {
    const AvroType::Kind natural = NaturalAvroKind(schema);
    const auto holds = [natural](const AvroType& type) {
      return IsPromotable(natural, type.kind) || (natural == kString && type.kind == kEnum);
    };
    if (stated.kind != kUnion) return holds(stated) ? &stated : nullptr;
    const AvroType* chosen = nullptr;
    for (size_t i = 0; i < stated.members.size(); ++i) {
      const AvroType& branch = *stated.members[i].type;
      if (branch.kind == kNull) writer.null_branch_ = static_cast<int>(i);
      const bool is_better =
          chosen == nullptr ||
          (branch.kind == natural && (chosen->kind != natural || branch.name == schema.name));
      if (!holds(branch) || !is_better) continue;
      chosen = &branch;
      writer.value_branch_ = static_cast<int>(i);
    }
    return chosen;
  }

  absl::Status BindFields(const std::vector<Field>& fields, const AvroType& record,
                          AvroWriter& writer) const {
    std::map<std::string, size_t> sources;
    for (size_t i = 0; i < fields.size(); ++i) sources[AvroFieldName(fields[i].name, style_)] = i;
    const auto clash = [&] {
      return TableFault(AvroPlace(writer.path_),
                        " has two fields of one name in Avro, or shares "
                        "its record's name with a struct of other fields");
    };
    if (sources.size() != fields.size()) return clash();
    if (fields_ == Fields::kSame && record.members.size() != fields.size()) return clash();
    for (const AvroType::Member& member : record.members) {
      const std::string path = absl::StrCat(writer.path_, ".", member.name);
      AvroWriter& child = writer.children_.emplace_back();
      const auto source = sources.find(member.name);
      if (source == sources.end()) {
        if (fields_ == Fields::kSame) return clash();
        ASSIGN_OR_RETURN(child.constant_, EncodeDefault(member, path));
        continue;
      }
      const Schema& schema = *fields[source->second].schema;
      ASSIGN_OR_RETURN(child, Bind(schema, *member.type, path));
      child.source_ = static_cast<int>(source->second);
      if (style_.replace_nulls.value_or(schema.null_means_default) || !schema.optional)
        child.instead_of_null_ = schema.default_value;
      sources.erase(source);
    }
    // With a field left over on each side, the schema is of another record, or a column was
    // renamed, and a default would stand for the value.
    const bool has_defaults = record.members.size() + sources.size() > fields.size();
    if (sources.empty() || (fields_ == Fields::kByName && !has_defaults)) return absl::OkStatus();
    return TableFault(
        "that schema lacks ", AvroPlace(writer.path_ + "." + sources.begin()->first),
        has_defaults ? ", and has others that the record lacks" : "",
        "; register a version that has it, or leave it out in the connector's config");
  }

  // A null, a scalar other than bytes, or an empty array or map.
  absl::StatusOr<std::string> EncodeDefault(const AvroType::Member& field,
                                            const std::string& path) const {
    const absl::string_view json = field.default_json;
    Arena arena;
    Schema schema;
    Value value;
    int64_t integer = 0;
    if (double real = 0; json.size() > 1 && json[0] == '"') {
      value = Value::Text(UnescapeJson(json.substr(1, json.size() - 2), arena));
    } else if (json == "true" || json == "false") {
      schema.type = Type::kBoolean;
      value = Value::Boolean(json == "true");
    } else if (absl::SimpleAtoi(json, &integer)) {
      schema.type = Type::kInt32;
      value = Value::Integer(integer);
    } else if (absl::SimpleAtod(json, &real)) {
      schema.type = Type::kFloat32;
      value = Value::Real(real);
    } else if (json == "[]" || json == "{}") {
      schema.type = json == "[]" ? Type::kArray : Type::kMap;
      value = Value::Items({});
    }
    AvroWriter writer;
    const AvroType* type = ChooseBranch(schema, *field.type, writer);
    const bool fits = value.is_null() ? json == "null" : type != nullptr && type->kind != kBytes;
    if (fits && type != nullptr) {
      writer.kind_ = type->kind;
      for (const AvroType::Member& symbol : type->members) writer.symbols_.push_back(symbol.name);
    }
    TextWriter out(arena);
    if (fits && writer.Write(value, out) == nullptr) return std::string(out.text());
    return TableFault("the record lacks ", AvroPlace(path),
                      ", and that schema has no default for it that walpost can write");
  }

  const AvroStyle& style_;
  Fields fields_;
};

absl::StatusOr<AvroWriter> AvroWriter::Bind(const Schema& schema, const AvroType& type,
                                            const AvroStyle& style, Fields fields) {
  return Binder(style, fields).Bind(schema, type, "");
}

absl::Status AvroWriter::Append(const Value& value, TextWriter& out) const {
  const AvroWriter* failed = Write(value, out);
  if (failed == nullptr) return absl::OkStatus();
  return EventFault(AvroPlace(failed->path_),
                    failed->kind_ == AvroType::Kind::kEnum
                        ? " is none of the symbols of its Avro enum"
                        : " is null, but its Avro schema requires a value");
}

const AvroWriter* AvroWriter::Write(const Value& value, TextWriter& out) const {
  using enum AvroType::Kind;
  if (value.is_null()) {
    if (!instead_of_null_.is_null()) return Write(instead_of_null_, out);
    if (null_branch_ < 0) return this;
    AppendAvroLong(null_branch_, out);
    return nullptr;
  }
  if (value_branch_ >= 0) AppendAvroLong(value_branch_, out);
  const auto real = [&value] {
    return value.kind() == Value::Kind::kReal ? value.real() : static_cast<double>(value.integer());
  };
  switch (kind_) {
    case kBoolean:
      out.Append(static_cast<char>(value.boolean()));
      return nullptr;
    case kInt:
    case kLong:
      AppendAvroLong(value.integer(), out);
      return nullptr;
    case kFloat:
      AppendLittleEndian(std::bit_cast<uint32_t>(static_cast<float>(real())), out);
      return nullptr;
    case kDouble:
      AppendLittleEndian(std::bit_cast<uint64_t>(real()), out);
      return nullptr;
    case kBytes:
    case kString:
      AppendAvroLong(static_cast<int64_t>(value.text().size()), out);
      out.Append(value.text());
      return nullptr;
    case kEnum: {
      const auto symbol = absl::c_find(symbols_, value.text());
      AppendAvroLong(symbol - symbols_.begin(), out);
      return symbol == symbols_.end() ? this : nullptr;
    }
    case kRecord:
      return WriteRecord(value.items(), out);
    case kMap:
      // The converters copy a map into a HashMap on its way.
      return WriteBlock(InHashMapOrder(value.items(), out.arena()), out);
    default:
      return WriteBlock(value.items(), out);
  }
}

const AvroWriter* AvroWriter::WriteRecord(std::span<const Value> items, TextWriter& out) const {
  for (const AvroWriter& child : children_) {
    if (child.source_ < 0) {
      out.Append(child.constant_);
    } else if (const AvroWriter* failed = child.Write(items[child.source_], out)) {
      return failed;
    }
  }
  return nullptr;
}

// One counted block, and the empty block that ends an array or a map.
const AvroWriter* AvroWriter::WriteBlock(std::span<const Value> items, TextWriter& out) const {
  if (!items.empty()) AppendAvroLong(static_cast<int64_t>(items.size() / children_.size()), out);
  for (size_t i = 0; i < items.size(); ++i) {
    if (const AvroWriter* failed = children_[i % children_.size()].Write(items[i], out))
      return failed;
  }
  out.Append('\0');
  return nullptr;
}

}  // namespace walpost
