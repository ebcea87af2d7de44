#include "walpost/otlp/trace_messages.h"

#include <algorithm>
#include <bit>

#include "absl/functional/function_ref.h"
#include "walpost/base/byte_reader.h"
#include "walpost/base/json.h"
#include "walpost/text/encoding.h"

namespace walpost {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Appends fields, by their numbers in the .proto files.
class ProtoWriter {
 public:
  explicit ProtoWriter(std::string& out) : out_(out) {}

  void Number(int field, uint64_t value) {
    Tag(field, kVarint);
    Varint(value);
  }
  template <typename T>
  void Fixed(int field, T value) {
    Tag(field, sizeof(T) == 8 ? kFixed64 : kFixed32);
    for (size_t i = 0; i < sizeof(T); ++i) out_.push_back(static_cast<char>(value >> 8 * i));
  }
  void Id(int field, std::initializer_list<uint64_t> words) {
    Tag(field, kDelimited);
    Varint(8 * words.size());
    for (const uint64_t word : words) {
      for (int shift = 56; shift >= 0; shift -= 8) out_.push_back(static_cast<char>(word >> shift));
    }
  }
  // A collector refuses the whole request for one string that is not UTF-8.
  void Text(int field, absl::string_view text) {
    text = text.substr(0, kLongestSpanTextBytes);
    IsUtf8(text) ? Bytes(field, text) : Bytes(field, ValidUtf8(text));
  }
  void Message(int field, absl::FunctionRef<void()> write_fields) {
    Tag(field, kDelimited);
    const size_t start = out_.size();
    out_.push_back(0);
    write_fields();
    const size_t size_bytes = out_.size() - start - 1;
    if (size_bytes < 0x80) {
      out_[start] = static_cast<char>(size_bytes);
      return;
    }
    std::string length;
    ProtoWriter(length).Varint(size_bytes);
    out_.replace(start, 1, length);
  }
  // A KeyValue.
  void Attribute(int field, const Span::Attribute& attribute) {
    const auto* text = std::get_if<absl::string_view>(&attribute.value);
    if (text != nullptr && text->empty()) return;
    Message(field, [&] {
      Text(1, attribute.name);
      Message(2, [&] {
        text != nullptr ? Text(1, *text) : Number(3, std::get<int64_t>(attribute.value));
      });
    });
  }

 private:
  void Bytes(int field, absl::string_view bytes) {
    Tag(field, kDelimited);
    Varint(bytes.size());
    out_.append(bytes.data(), bytes.size());
  }
  void Tag(int field, WireType type) { Varint(field << 3 | type); }
  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) out_.push_back(static_cast<char>(value | 0x80));
    out_.push_back(static_cast<char>(value));
  }

  std::string& out_;
};

struct ProtoField {
  uint64_t number = 0;
  absl::string_view bytes;
};

// The last value of field 1, which is empty if there is none. Nothing if `message` is no message,
// or that field is of another type.
std::optional<ProtoField> FirstProtoField(absl::string_view message, WireType wanted) {
  ByteReader in(message);
  const auto varint = [&] {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = in.ReadU8();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    return value;
  };
  ProtoField found;
  while (in.remaining_bytes() > 0) {
    const uint64_t tag = varint();
    const uint64_t type = tag & 7;
    ProtoField field;
    if (type == kVarint) {
      field.number = varint();
    } else if (type == kDelimited) {
      field.bytes = in.ReadBytes(varint());
    } else if (type == kFixed64 || type == kFixed32) {
      in.ReadBytes(type == kFixed64 ? 8 : 4);
    } else {
      return std::nullopt;
    }
    if (in.overrun() || tag >> 3 == 0 || (tag >> 3 == 1 && type != wanted)) return std::nullopt;
    if (tag >> 3 == 1) found = field;
  }
  return found;
}

}  // namespace

void AppendSpan(const Span& span, std::string& out) {
  constexpr uint64_t kInternalKind = 1;
  constexpr uint64_t kProducerKind = 4;
  constexpr uint64_t kErrorCode = 2;
  constexpr uint32_t kKnowsIfRemote = 0x100;
  constexpr uint32_t kIsRemote = 0x200;
  ProtoWriter proto(out);
  proto.Message(2, [&] {
    proto.Id(1, {span.context.trace.high, span.context.trace.low});
    proto.Id(2, {span.context.span});
    if (!span.trace_state.empty()) proto.Text(3, span.trace_state);
    if (span.parent != 0) proto.Id(4, {span.parent});
    proto.Text(5, span.name);
    proto.Number(6, span.kind == Span::Kind::kProducer ? kProducerKind : kInternalKind);
    proto.Fixed<uint64_t>(7, static_cast<uint64_t>(span.start_us) * 1000);
    proto.Fixed<uint64_t>(8, static_cast<uint64_t>(span.end_us) * 1000);
    for (const Span::Attribute& attribute : span.attributes) proto.Attribute(9, attribute);
    if (!span.error.empty()) {
      proto.Attribute(9, {"error.type", span.error});
      proto.Message(15, [&] { proto.Number(3, kErrorCode); });  // Status.
    }
    proto.Fixed<uint32_t>(
        16, span.context.flags | kKnowsIfRemote | (span.parent_is_remote ? kIsRemote : 0));
  });
}

std::string ExportRequest(const Properties& resource, absl::string_view spans) {
  std::string out;
  out.reserve(spans.size() + 1024);
  ProtoWriter proto(out);
  proto.Message(1, [&] {    // ResourceSpans.
    proto.Message(1, [&] {  // Resource.
      for (const auto& [name, value] : resource)
        proto.Attribute(1, {name, absl::string_view(value)});
    });
    proto.Message(2, [&] {    // ScopeSpans.
      proto.Message(1, [&] {  // InstrumentationScope.
        proto.Text(1, "walpost");
        proto.Text(2, WALPOST_VERSION);
      });
      out.append(spans.data(), spans.size());
    });
  });
  return out;
}

std::optional<int64_t> RejectedSpans(absl::string_view response) {
  const std::optional<ProtoField> partial_success = FirstProtoField(response, kDelimited);
  if (!partial_success) return std::nullopt;
  const std::optional<ProtoField> rejected = FirstProtoField(partial_success->bytes, kVarint);
  if (!rejected) return std::nullopt;
  return std::max<int64_t>(std::bit_cast<int64_t>(rejected->number), 0);
}

}  // namespace walpost
