#include "walpost/convert/registered_reader.h"

#include <bit>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/fault.h"
#include "walpost/base/memo.h"
#include "walpost/base/status.h"
#include "walpost/convert/avro_type.h"
#include "walpost/text/json_text.h"

namespace walpost {
namespace {

// Anybody may have written the record, so nothing in it is trusted.
class AvroToJson {
 public:
  AvroToJson(absl::string_view bytes, TextWriter& out) : rest_(bytes), out_(out) {}

  bool ReadAll(const AvroType& type) { return Read(type, 0) && rest_.empty(); }

 private:
  using enum AvroType::Kind;

  static constexpr int kDeepest = 1000;
  // Nulls and empty records take no bytes, so a short record could stand for any number of them.
  static constexpr size_t kLongestJsonBytes = size_t{256} << 20;

  bool ReadLong(int64_t& value) {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      bits |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte >= 0x80) continue;
      value = static_cast<int64_t>(bits >> 1 ^ (0 - (bits & 1)));
      return true;
    }
    return false;
  }

  bool ReadFixed(size_t size_bytes, uint64_t& bits) {
    if (rest_.size() < size_bytes) return false;
    for (size_t i = size_bytes; i > 0; --i) bits = bits << 8 | static_cast<uint8_t>(rest_[i - 1]);
    rest_.remove_prefix(size_bytes);
    return true;
  }

  bool ReadText(bool is_string) {
    int64_t size_bytes = 0;
    if (!ReadLong(size_bytes) || static_cast<uint64_t>(size_bytes) > rest_.size()) return false;
    const absl::string_view text = rest_.substr(0, size_bytes);
    rest_.remove_prefix(text.size());
    if (is_string) {
      AppendJsonString(text, out_);
    } else {
      out_.Append('"');
      out_.AppendBase64(text);
      out_.Append('"');
    }
    return true;
  }

  bool ReadReal(bool is_float) {
    uint64_t bits = 0;
    if (!ReadFixed(is_float ? sizeof(float) : sizeof(double), bits)) return false;
    const double real =
        is_float ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
    const absl::string_view quote = std::isfinite(real) ? "" : "\"";
    out_.Append(quote);
    is_float ? out_.AppendFloat(static_cast<float>(real)) : out_.AppendDouble(real);
    out_.Append(quote);
    return true;
  }

  bool Read(const AvroType& type, int depth) {
    if (depth > kDeepest || out_.size() > kLongestJsonBytes) return false;
    int64_t number = 0;
    switch (type.kind) {
      case kNull:
        out_.Append("null");
        return true;
      case kBoolean:
        if (uint64_t bits = 0; ReadFixed(1, bits)) {
          out_.Append(bits != 0 ? "true" : "false");
          return true;
        }
        return false;
      case kInt:
      case kLong:
        if (!ReadLong(number)) return false;
        out_.AppendInteger(number);
        return true;
      case kFloat:
      case kDouble:
        return ReadReal(type.kind == kFloat);
      case kBytes:
      case kString:
        return ReadText(type.kind == kString);
      case kEnum:
      case kUnion:
        if (!ReadLong(number) || static_cast<uint64_t>(number) >= type.members.size()) return false;
        if (type.kind == kUnion) return Read(*type.members[number].type, depth + 1);
        AppendJsonString(type.members[number].name, out_);
        return true;
      case kRecord:
        return ReadRecord(type, depth + 1);
      case kArray:
      case kMap:
        return ReadBlocks(*type.members[0].type, type.kind == kMap, depth + 1);
      default:
        return false;
    }
  }

  bool ReadRecord(const AvroType& type, int depth) {
    out_.Append('{');
    for (const AvroType::Member& field : type.members) {
      if (&field != type.members.data()) out_.Append(',');
      AppendJsonString(field.name, out_);
      out_.Append(':');
      if (!Read(*field.type, depth)) return false;
    }
    out_.Append('}');
    return true;
  }

  bool ReadBlocks(const AvroType& item, bool is_map, int depth) {
    out_.Append(is_map ? '{' : '[');
    for (bool is_first = true;;) {
      int64_t count = 0;
      // A negative count is followed by the block's size.
      if (int64_t size = 0; !ReadLong(count) || (count < 0 && !ReadLong(size))) return false;
      if (count == 0) break;
      for (; count != 0; count += count < 0 ? 1 : -1) {
        if (!std::exchange(is_first, false)) out_.Append(',');
        if (is_map && !ReadText(/*is_string=*/true)) return false;
        if (is_map) out_.Append(':');
        if (!Read(item, depth)) return false;
      }
    }
    out_.Append(is_map ? '}' : ']');
    return true;
  }

  absl::string_view rest_;
  TextWriter& out_;
};

absl::Status NotInFormat() { return EventFault("it is not in the converter's format"); }

absl::StatusOr<absl::string_view> PayloadOfExtJson(absl::string_view bytes) {
  constexpr absl::string_view kLabel = ",\"payload\":";
  const size_t label = bytes.find(kLabel);
  if (label == absl::string_view::npos || !absl::ConsumeSuffix(&bytes, "}")) return NotInFormat();
  return bytes.substr(label + kLabel.size());
}

class FramedAvroReader {
 public:
  FramedAvroReader(Framing framing, RegistryApi api, std::shared_ptr<SchemaRegistry> registry)
      : framing_(std::move(framing)), api_(api), registry_(std::move(registry)) {}

  absl::StatusOr<absl::string_view> operator()(absl::string_view bytes,
                                               std::span<const EncodedHeader> headers,
                                               Arena& arena) {
    absl::string_view id;
    if (framing_.kind == Framing::Kind::kHeaders) {
      for (const EncodedHeader& header : headers) {
        if (header.name == framing_.id_header) id = header.value.value_or("");
      }
    } else if (bytes.size() > framing_.id_bytes && bytes[0] == '\0') {
      id = bytes.substr(1, framing_.id_bytes);
      bytes.remove_prefix(1 + id.size());
    }
    if (id.empty() || id.size() > sizeof(int64_t)) return NotInFormat();
    ASSIGN_OR_RETURN(const AvroType* type, TypeOf(id));
    TextWriter out(arena);
    if (type->kind == AvroType::Kind::kBytes && api_ == RegistryApi::kConfluent) {
      out.Append('"');
      out.AppendBase64(bytes);
      out.Append('"');
    } else if (!AvroToJson(bytes, out).ReadAll(*type)) {
      return NotInFormat();
    }
    return out.text();
  }

 private:
  using Parsed = absl::StatusOr<std::shared_ptr<const AvroType>>;

  absl::StatusOr<const AvroType*> TypeOf(absl::string_view id) {
    const Parsed* known = types_.Find(id);
    if (known == nullptr) {
      uint64_t number = 0;
      for (const unsigned char byte : id) number = number << 8 | byte;
      const auto texts = registry_->TextsOf(static_cast<int64_t>(number));
      if (!texts.ok() && !HoldsStream(texts.status())) return texts.status();
      // As the fields of one record, each schema may use the names of those before it.
      std::string all;
      for (const std::string& text : texts.value_or(std::vector<std::string>()))
        absl::StrAppend(&all, all.empty() ? "" : ",", "{\"type\":", text, "}");
      known = types_.Add(id,
                         texts.ok() ? ParseAvroSchema(absl::StrCat(
                                          R"({"type":"record","name":"-","fields":[)", all, "]}"))
                                    : Parsed(texts.status()),
                         all.size());
    }
    if (!known->ok()) return EventFault("its schema is unknown: ", known->status().message());
    const std::vector<AvroType::Member>& schemas = (**known)->members;
    if (schemas.empty() || schemas.back().type == nullptr) return NotInFormat();
    return schemas.back().type;
  }

  Framing framing_;
  RegistryApi api_;
  std::shared_ptr<SchemaRegistry> registry_;
  Memo<Parsed> types_;  // By the bytes of the id.
};

}  // namespace

absl::StatusOr<RegisteredReader> MakeRegisteredReader(const ConverterSettings& settings,
                                                      ConverterRole role, RegistryAccess access) {
  RegisteredReader reader;
  access.reader = &reader;
  RETURN_IF_ERROR(MakeConverter(settings, role, access).status());
  return reader;
}

RegisteredReader ReaderOfFraming(const Framing& framing, RegistryApi api,
                                 std::shared_ptr<SchemaRegistry> registry) {
  if (framing.kind != Framing::Kind::kJson)
    return FramedAvroReader(framing, api, std::move(registry));
  return [](absl::string_view bytes, std::span<const EncodedHeader>, Arena&) {
    return PayloadOfExtJson(bytes);
  };
}

}  // namespace walpost
