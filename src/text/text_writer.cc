#include "walpost/text/text_writer.h"

#include <charconv>
#include <string>

#include "absl/strings/escaping.h"
#include "walpost/text/java_text.h"

namespace walpost {
namespace {

// An empty string that keeps its capacity, for the functions that can only write to one.
std::string& WriterScratch() {
  thread_local std::string scratch;
  scratch.clear();
  return scratch;
}

}  // namespace

void TextWriter::Grow(size_t size_bytes) {
  constexpr size_t kLeastBytes = 512;
  size_t wanted_bytes = size() + size_bytes + 64;
  // To outgrow its room is to hold the text twice, and pages that are never written cost nothing.
  // So a huge text gets room for its escapes from the start.
  if (size_bytes > 2 * Arena::kRetainedBytes) wanted_bytes *= 2;
  const std::span<char> larger = arena_.Allocate<char>(
      std::max({kLeastBytes, 2 * static_cast<size_t>(limit_ - begin_), wanted_bytes}));
  end_ = std::copy(begin_, end_, larger.data());
  begin_ = larger.data();
  limit_ = begin_ + larger.size();
}

void TextWriter::AppendInteger(int64_t value) {
  constexpr size_t kLongest = 20;
  char* start = Reserve(kLongest);
  Commit(std::to_chars(start, start + kLongest, value).ptr);
}

void TextWriter::AppendBase64(absl::string_view bytes) {
  constexpr size_t kPieceBytes = 3 * 1024;  // A multiple of three needs no padding.
  Reserve(bytes.size() / 3 * 4 + 4);
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    std::string& piece = WriterScratch();
    absl::Base64Escape(bytes.substr(at, kPieceBytes), &piece);
    Append(piece);
  }
}

void TextWriter::AppendFloat(float value) {
  std::string& number = WriterScratch();
  AppendJavaFloat(value, number);
  Append(number);
}

void TextWriter::AppendDouble(double value) {
  std::string& number = WriterScratch();
  AppendJavaDouble(value, number);
  Append(number);
}

void TextWriter::AppendDecimal(absl::string_view unscaled, int scale) {
  std::string& number = WriterScratch();
  AppendJavaDecimal(unscaled, scale, number);
  Append(number);
}

}  // namespace walpost
