#include "walpost/text/json_text.h"

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <array>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "walpost/text/byte_block.h"

namespace walpost {
namespace {

constexpr size_t kBlock = ByteBlock::kBytes;

// A step of either scan may write this much more than the input that is left.
constexpr size_t kJsonSlackBytes = 2 * kBlock + 16;

constexpr absl::string_view kEscapeLetters = "\"\\btnfr";
constexpr absl::string_view kEscapedBytes = "\"\\\b\t\n\f\r";

bool IsSurrogate(uint32_t unit) { return unit >= 0xd800 && unit < 0xe000; }

char* PutUnicodeEscape(uint32_t unit, char* out) {
  *out++ = '\\';
  *out++ = 'u';
  for (int shift = 12; shift >= 0; shift -= 4) *out++ = "0123456789ABCDEF"[unit >> shift & 15];
  return out;
}

char* PutUtf8(uint32_t code_point, char* out) {
  rapidjson::InsituStringStream stream(out);
  stream.PutBegin();
  rapidjson::UTF8<>::Encode(stream, code_point);
  return stream.dst_;
}

// Writes one UTF-16 unit as Jackson does inside a string.
char* PutUnit(uint32_t unit, char* out) {
  if (unit < 0x80) {
    for (size_t i = 0; i < kEscapedBytes.size(); ++i) {
      if (static_cast<char>(unit) != kEscapedBytes[i]) continue;
      *out++ = '\\';
      *out++ = kEscapeLetters[i];
      return out;
    }
  }
  return unit < 0x20 || IsSurrogate(unit) ? PutUnicodeEscape(unit, out) : PutUtf8(unit, out);
}

// Moves a four-byte character from `rest` to `out`, as the escapes of its surrogate pair.
char* PutSurrogatePair(absl::string_view& rest, char* out) {
  const size_t size = std::min<size_t>(4, rest.size());
  uint32_t code_point = rest[0] & 0x07;
  for (size_t i = 1; i < size; ++i) code_point = code_point << 6 | (rest[i] & 0x3f);
  rest.remove_prefix(size);
  code_point -= 0x10000;
  out = PutUnicodeEscape(0xd800 | (code_point >> 10 & 0x3ff), out);
  return PutUnicodeEscape(0xdc00 | (code_point & 0x3ff), out);
}

// Takes an escape off the front of `rest`, and returns the UTF-16 unit that it stands for.
uint32_t ConsumeEscape(absl::string_view& rest) {
  if (rest.size() >= 6 && rest[1] == 'u') {
    uint16_t unit = 0;
    std::from_chars(rest.data() + 2, rest.data() + 6, unit, 16);
    rest.remove_prefix(6);
    return unit;
  }
  const size_t size = std::min<size_t>(2, rest.size());
  const char letter = rest[size - 1];
  rest.remove_prefix(size);
  for (size_t i = 0; i < kEscapeLetters.size(); ++i) {
    if (letter == kEscapeLetters[i]) return kEscapedBytes[i];
  }
  return '/';
}

// Lets a scan read two whole blocks from any place in a text, by copying the text's last bytes.
class Lookahead {
 public:
  explicit Lookahead(absl::string_view text) {
    const size_t size = std::min(text.size(), 2 * kBlock);
    std::copy_n(text.end() - size, size, tail_.data() + 2 * kBlock - size);
  }

  // `rest` is a suffix of the text.
  const char* At(absl::string_view rest) const {
    return rest.size() >= 2 * kBlock ? rest.data() : tail_.data() + 2 * kBlock - rest.size();
  }

 private:
  std::array<char, 4 * kBlock> tail_{};
};

// Bit i is the parity of bits 0 to i: for quotes, whether byte i is in a string.
uint32_t RunningParity(uint32_t bits) {
  bits ^= bits << 1;
  bits ^= bits << 2;
  bits ^= bits << 4;
  bits ^= bits << 8;
  return bits ^ bits << 16;
}

// Copies `size` bytes of a block, leaving out those whose bit is set in `gaps`.
char* CopyAroundGaps(const char* block, size_t size, uint32_t gaps, char* out) {
  size_t start = 0;
  for (; gaps != 0; gaps &= gaps - 1) {
    const size_t gap = std::countr_zero(gaps);
    std::memcpy(out, block + start, kBlock);
    out += gap - start;
    start = gap + 1;
  }
  std::memcpy(out, block + start, kBlock);
  return out + (size - start);
}

// Moves an escape, a four-byte character or a minus sign from `rest`, a suffix of `json`, to `out`.
char* PutRespelt(absl::string_view json, absl::string_view& rest, char* out) {
  if (rest[0] == '\\') return PutUnit(ConsumeEscape(rest), out);
  if (rest[0] != '-') return PutSurrogatePair(rest, out);
  // The integer -0 is read as 0.
  const size_t at = json.size() - rest.size();
  const bool in_exponent = at > 0 && absl::ascii_tolower(json[at - 1]) == 'e';
  const bool is_zero =
      absl::StartsWith(rest, "-0") && (rest.size() == 2 || !absl::StrContains(".eE", rest[2]));
  if (in_exponent || !is_zero) *out++ = '-';
  rest.remove_prefix(1);
  return out;
}

template <typename Reader>
bool IsValidTo(Reader&& reader, absl::string_view text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  rapidjson::BaseReaderHandler<> ignore;
  constexpr unsigned kFlags = rapidjson::kParseIterativeFlag |
                              rapidjson::kParseValidateEncodingFlag |
                              rapidjson::kParseNumbersAsStringsFlag;
  return !reader.template Parse<kFlags>(stream, ignore).IsError() && stream.Tell() == text.size();
}

}  // namespace

bool OpensJsonContainer(absl::string_view text) {
  for (const char byte : text) {
    if (!absl::ascii_isspace(byte)) return byte == '{' || byte == '[';
  }
  return false;
}

bool IsValidJson(absl::string_view text) {
  // A pool frees nothing as the stack grows, and would hold a huge string several times over.
  if (text.size() > Arena::kRetainedBytes) return IsValidTo(rapidjson::Reader(), text);
  // The reader's stack, which holds the open containers and one string, usually fits in here.
  alignas(8) std::array<char, 16 * 1024> memory;
  using Pool = rapidjson::MemoryPoolAllocator<>;
  rapidjson::CrtAllocator overflow;
  Pool pool(memory.data(), memory.size(), memory.size(), &overflow);
  return IsValidTo(rapidjson::GenericReader<rapidjson::UTF8<>, rapidjson::UTF8<>, Pool>(&pool),
                   text);
}

void AppendJsonString(absl::string_view text, TextWriter& out) {
  const Lookahead lookahead(text);
  char* end = out.Reserve(text.size() + kJsonSlackBytes);
  *end++ = '"';
  while (!text.empty()) {
    const char* bytes = lookahead.At(text);
    const uint32_t stops = ByteBlock(bytes).Where([](ByteLanes lanes) {
      return (lanes < 0x20) | (lanes == '"') | (lanes == '\\') | (lanes >= 0xf0);
    });
    const size_t size = std::min<size_t>(std::countr_zero(stops), text.size());
    std::memcpy(end, bytes, kBlock);
    end += size;
    text.remove_prefix(size);
    if (size == kBlock || text.empty()) continue;
    if (static_cast<uint8_t>(text[0]) >= 0xf0) {
      end = PutSurrogatePair(text, end);
    } else {
      end = PutUnit(text[0], end);
      text.remove_prefix(1);
    }
    out.Commit(end);
    end = out.Reserve(text.size() + kJsonSlackBytes);
  }
  *end++ = '"';
  out.Commit(end);
}

// Each step copies a block up to the first byte that may need respelling. No backslash comes before
// that byte, so every quote there opens or closes a string.
void AppendCompactJson(absl::string_view json, TextWriter& out) {
  const Lookahead lookahead(json);
  char* end = out.Reserve(json.size() + kJsonSlackBytes);
  uint32_t starts_in_string = 0;  // All ones or all zeros.
  for (absl::string_view rest = json; !rest.empty();) {
    const char* bytes = lookahead.At(rest);
    const ByteBlock block(bytes);
    const uint32_t quotes = block.Where([](ByteLanes lanes) { return lanes == '"'; });
    const uint32_t in_string = RunningParity(quotes) ^ starts_in_string;
    const uint32_t spaces = block.Where([](ByteLanes lanes) { return lanes <= ' '; }) & ~in_string;
    const uint32_t stops = block.Where([](ByteLanes lanes) {
      return (lanes == '\\') | (lanes >= 0xf0);
    }) | (block.Where([](ByteLanes lanes) { return lanes == '-'; }) & ~in_string);
    if (stops == 0 && rest.size() >= kBlock) [[likely]] {
      end = CopyAroundGaps(bytes, kBlock, spaces, end);
      starts_in_string = 0 - (in_string >> (kBlock - 1));
      rest.remove_prefix(kBlock);
      continue;
    }
    const size_t size = std::min<size_t>(std::countr_zero(stops), rest.size());
    end = CopyAroundGaps(bytes, size, spaces & ((1U << size) - 1), end);
    starts_in_string = 0 - (in_string >> size & 1);
    rest.remove_prefix(size);
    if (rest.empty()) break;
    out.Commit(PutRespelt(json, rest, end));
    end = out.Reserve(rest.size() + kJsonSlackBytes);
  }
  out.Commit(end);
}

absl::string_view UnescapeJson(absl::string_view escaped, Arena& arena) {
  if (!absl::StrContains(escaped, '\\')) return escaped;
  char* const start = arena.Allocate<char>(escaped.size()).data();
  char* end = start;
  while (!escaped.empty()) {
    if (escaped[0] != '\\') {
      *end++ = escaped[0];
      escaped.remove_prefix(1);
      continue;
    }
    uint32_t code_point = ConsumeEscape(escaped);
    if (code_point >> 10 == 0xd800 >> 10 && absl::StartsWith(escaped, "\\u")) {
      absl::string_view after = escaped;
      if (const uint32_t low = ConsumeEscape(after); low >> 10 == 0xdc00 >> 10) {
        code_point = 0x10000 + ((code_point & 0x3ff) << 10 | (low & 0x3ff));
        escaped = after;
      }
    }
    end = PutUtf8(IsSurrogate(code_point) ? '?' : code_point, end);
  }
  return {start, static_cast<size_t>(end - start)};
}

}  // namespace walpost
