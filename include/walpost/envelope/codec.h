// How each PostgreSQL type appears in a record: its schema, and the way from its text to a value.
#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"
#include "walpost/config/options.h"
#include "walpost/model/schema.h"
#include "walpost/model/table.h"
#include "walpost/model/value.h"

namespace walpost {

struct TypeModes {
  enum class Time {
    kAdaptive,
    kAdaptiveTimeMicroseconds,
    kConnect,
    kIsoString,
    kMicroseconds,
    kNanoseconds,
    kStructured,
  };
  enum class DecimalMode { kPrecise, kDouble, kString };
  enum class Binary { kBytes, kBase64, kBase64UrlSafe, kHex };
  // What becomes of a column whose type Debezium does not know.
  enum class Unknown { kText, kOmit, kBinary };

  static absl::StatusOr<TypeModes> Read(const Options& options);

  Time time = Time::kAdaptive;
  DecimalMode decimal = DecimalMode::kPrecise;
  Binary binary = Binary::kBytes;
  Unknown unknown = Unknown::kText;
  bool debezium_nulls = false;  // A value is null wherever it is in Debezium, needlessly or not.
  bool hstore_as_map = false;
  bool interval_as_string = false;
  int money_scale = 2;                                       // In records.
  int money_digits = 2;                                      // In the database; see Table.
  std::string placeholder = "__debezium_unavailable_value";  // For an unchanged TOAST value.
};

// Empty where the text is malformed, or the schema cannot hold what it says.
using Parsed = std::optional<Value>;

struct Codec {
  // The value may borrow from `text` and from `arena`.
  Parsed Parse(absl::string_view text, Arena& arena) const {
    return parse ? parse(text, arena) : Value::Text(text);
  }

  Schema schema;
  std::function<Parsed(absl::string_view, Arena&)> parse;  // Unset if the text is the value.
  // The text of what Debezium invents for a computed default, and for a NOT NULL column that the
  // server did not send.
  std::string zero;
  std::optional<std::string> invented;  // For the latter, if it differs.
};

// A column's type, seen through any domains.
struct RootType {
  static RootType Of(const Column& column);

  const TypeInfo* info = nullptr;
  int32_t modifier = -1;
};

// Empty if the column is to be left out.
std::optional<Codec> FindCodec(RootType type, const TypeModes& modes);

// The parts that FindCodec chooses from. Each is empty for a type outside its family.
std::optional<Codec> NumberCodec(RootType type, const TypeModes& modes);
std::optional<Codec> TimeCodec(RootType type, const TypeModes& modes);
std::optional<Codec> BinaryCodec(RootType type, const TypeModes& modes);
std::optional<Codec> GeometryCodec(RootType type, const TypeModes& modes);
std::optional<Codec> CollectionCodec(RootType type, const TypeModes& modes);
std::optional<Codec> StructuredTimeCodec(absl::string_view type_name, int places);
Codec IntervalCodec(const TypeModes& modes);
// With `nulls_inner_arrays`, an array of arrays has a null for each of those.
Codec ArrayCodec(Codec element, char delimiter, bool nulls_inner_arrays = false);
// Takes the text itself as the bytes, and writes them as `mode` says.
Codec RawBytesCodec(TypeModes::Binary mode);

// The bytes that pairs of hexadecimal digits spell.
std::optional<absl::string_view> DecodeHex(absl::string_view hex, Arena& arena);
absl::string_view EncodeHex(absl::string_view bytes, Arena& arena);

// A required schema of version 1.
Schema NamedSchema(Type type, absl::string_view name, std::vector<Field> fields = {});
SchemaPtr ShareOptional(Schema schema);

inline Value MakeItems(std::initializer_list<Value> values, Arena& arena) {
  const std::span<Value> items = arena.Allocate<Value>(values.size());
  std::copy(values.begin(), values.end(), items.begin());
  return Value::Items(items);
}

}  // namespace walpost
