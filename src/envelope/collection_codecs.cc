// Arrays, hstore and pgvector's types.
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <memory>

#include "absl/strings/match.h"
#include "walpost/envelope/codec.h"
#include "walpost/envelope/scanner.h"
#include "walpost/text/java_string.h"

namespace walpost {
namespace {

// Room for `each` values per item of a list.
std::span<Value> AllocateList(absl::string_view text, char delimiter, size_t each, Arena& arena) {
  return arena.Allocate<Value>((std::count(text.begin(), text.end(), delimiter) + 1) * each);
}

// Reads text in double quotes, with backslash escapes.
absl::string_view ScanQuoted(Scanner& in, Arena& arena) {
  in.Expect("\"");
  const absl::string_view rest = in.rest();
  size_t size = 0;
  while (size < rest.size() && rest[size] != '"') size += rest[size] == '\\' ? 2 : 1;
  const absl::string_view raw = in.Advance(size);
  in.Expect("\"");
  if (!absl::StrContains(raw, '\\')) return raw;

  char* plain = arena.Allocate<char>(raw.size()).data();
  size = 0;
  for (size_t i = 0; i < raw.size(); ++i) {
    if (raw[i] == '\\' && i + 1 < raw.size()) ++i;
    plain[size++] = raw[i];
  }
  return {plain, size};
}

Parsed ScanElement(Scanner& in, const Codec& element, char delimiter, Arena& arena) {
  if (absl::StartsWith(in.rest(), "\"")) return element.Parse(ScanQuoted(in, arena), arena);
  const char ends[] = {delimiter, '{', '}'};
  const absl::string_view text = in.Advance(in.rest().find_first_of({ends, sizeof(ends)}));
  if (text != "NULL") return element.Parse(text, arena);
  return element.schema.optional ? Parsed(Value()) : std::nullopt;
}

// Connect has no schema for more than one dimension, so a nested brace is a fault.
Parsed ParseArray(absl::string_view text, const Codec& element, char delimiter, Arena& arena) {
  Scanner in(text);
  if (in.Take("[")) in.Advance(in.rest().find('=') + 1);  // Bounds that do not start at 1.
  const std::span<Value> items = AllocateList(text, delimiter, 1, arena);
  size_t count = 0;
  in.Expect("{");
  if (!in.Take("}")) {
    do {
      const Parsed item = ScanElement(in, element, delimiter, arena);
      if (!item) return std::nullopt;
      items[count++] = *item;
    } while (in.Take({&delimiter, 1}));
    in.Expect("}");
  }
  if (!in.Finished()) return std::nullopt;
  return Value::Items(items.first(count));
}

Parsed NullsForInnerArrays(absl::string_view text, Arena& arena) {
  size_t count = 0;
  int depth = 0;
  for (Scanner in(text); in.More();) {
    if (in.rest()[0] == '"') {
      ScanQuoted(in, arena);
    } else if (const char next = in.Advance(1)[0]; next == '{') {
      count += ++depth == 2 ? 1 : 0;
    } else if (next == '}') {
      --depth;
    }
  }
  return count == 0 ? Parsed() : Value::Items(arena.Allocate<Value>(count));
}

Parsed HstoreAsMap(absl::string_view text, Arena& arena) {
  const std::span<Value> pairs = AllocateList(text, ',', 2, arena);
  size_t count = 0;
  Scanner in(text);
  for (bool more = in.More(); more; more = in.Take(", ")) {
    pairs[count++] = Value::Text(ScanQuoted(in, arena));
    in.Expect("=>");
    pairs[count++] = in.Take("NULL") ? Value() : Value::Text(ScanQuoted(in, arena));
  }
  if (!in.Finished()) return std::nullopt;
  return Value::Items(InHashMapOrder(pairs.first(count), arena));
}

// Keeps its buffers from row to row.
class HstoreJsonWriter {
 public:
  Parsed Write(absl::string_view text, Arena& arena) {
    const Parsed map = HstoreAsMap(text, arena);
    if (!map) return std::nullopt;
    buffer_.Clear();
    writer_.Reset(buffer_);
    writer_.StartObject();
    for (const Value& item : map->items()) {
      item.is_null() ? writer_.Null() : writer_.String(item.text().data(), item.text().size());
    }
    writer_.EndObject();
    return Value::Text(arena.Copy({buffer_.GetString(), buffer_.GetSize()}));
  }

 private:
  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_;
};

Codec HstoreCodec(bool as_map) {
  if (as_map) {
    return {{.type = Type::kMap,
             .keys = RequiredSchema(Type::kString),
             .items = OptionalSchema(Type::kString)},
            HstoreAsMap};
  }
  return {NamedSchema(Type::kString, "io.debezium.data.Json"),
          [writer = std::make_shared<HstoreJsonWriter>()](absl::string_view text, Arena& arena) {
            return writer->Write(text, arena);
          }};
}

template <typename Real>
Parsed ParseVector(absl::string_view text, Arena& arena) {
  const std::span<Value> items = AllocateList(text, ',', 1, arena);
  size_t count = 0;
  Scanner in(text);
  in.Expect("[");
  for (bool more = in.rest() != "]"; more; more = in.Take(",")) {
    items[count++] = Value::Real(in.Number<Real>());
  }
  in.Expect("]");
  if (!in.Finished()) return std::nullopt;
  return Value::Items(items.first(count));
}

template <typename Real>
Codec VectorCodec(Type type, absl::string_view name) {
  Schema schema = NamedSchema(Type::kArray, name);
  schema.items = RequiredSchema(type);
  return {std::move(schema), ParseVector<Real>, "[]"};
}

Parsed ParseSparseVector(absl::string_view text, Arena& arena) {
  const std::span<Value> pairs = AllocateList(text, ',', 2, arena);
  size_t count = 0;
  Scanner in(text);
  in.Expect("{");
  for (bool more = !absl::StartsWith(in.rest(), "}"); more; more = in.Take(",")) {
    pairs[count++] = Value::Integer(in.Natural(INT16_MAX));
    in.Expect(":");
    pairs[count++] = Value::Real(in.Number<double>());
  }
  in.Expect("}/");
  const Value dimensions = Value::Integer(in.Natural(INT16_MAX));
  if (!in.Finished()) return std::nullopt;
  return MakeItems({dimensions, Value::Items(InHashMapOrder(pairs.first(count), arena, count / 2))},
                   arena);
}

Codec SparseVectorCodec() {
  const SchemaPtr index = RequiredSchema(Type::kInt16);
  const SchemaPtr map =
      Share({.type = Type::kMap, .keys = index, .items = RequiredSchema(Type::kFloat64)});
  Schema schema = NamedSchema(Type::kStruct, "io.debezium.data.SparseDoubleVector",
                              {{"dimensions", index}, {"vector", map}});
  schema.doc = "Sparse double vector";
  return {std::move(schema), ParseSparseVector, "{}/0"};
}

}  // namespace

Codec ArrayCodec(Codec element, char delimiter, bool nulls_inner_arrays) {
  Schema schema{.type = Type::kArray, .items = Share(element.schema)};
  nulls_inner_arrays &= element.schema.optional;
  return {std::move(schema),
          [=, element = std::move(element)](absl::string_view text, Arena& arena) {
            const Parsed array = ParseArray(text, element, delimiter, arena);
            return array || !nulls_inner_arrays ? array : NullsForInnerArrays(text, arena);
          },
          "{}"};
}

std::optional<Codec> CollectionCodec(RootType type, const TypeModes& modes) {
  const std::string& name = type.info->name;
  if (name == "hstore") return HstoreCodec(modes.hstore_as_map);
  if (name == "vector") return VectorCodec<double>(Type::kFloat64, "io.debezium.data.DoubleVector");
  if (name == "halfvec") return VectorCodec<float>(Type::kFloat32, "io.debezium.data.FloatVector");
  if (name == "sparsevec") return SparseVectorCodec();
  return std::nullopt;
}

}  // namespace walpost
