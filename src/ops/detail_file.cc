#include "walpost/ops/detail_file.h"

#include <cstring>

namespace walpost {
namespace {

constexpr size_t kUnwrittenDetailBytes = 1 << 20;

void PutCount(size_t count, std::string& out) {
  const auto narrow = static_cast<uint32_t>(count);
  out.append(reinterpret_cast<const char*>(&narrow), sizeof(narrow));
}

uint32_t TakeCount(const char*& in) {
  uint32_t count = 0;
  std::memcpy(&count, in, sizeof(count));
  in += sizeof(count);
  return count;
}

void PutTexts(const std::vector<std::string>& texts, std::string& out) {
  PutCount(texts.size(), out);
  for (const std::string& text : texts) {
    PutCount(text.size(), out);
    out.append(text);
  }
}

void TakeTexts(const char*& in, std::vector<std::string>& texts) {
  texts.resize(TakeCount(in));
  for (std::string& text : texts) {
    const uint32_t size_bytes = TakeCount(in);
    text.assign(in, size_bytes);
    in += size_bytes;
  }
}

}  // namespace

absl::StatusOr<uint64_t> DetailFile::Add(const KeyDetails& details) {
  if (unwritten_.size() >= kUnwrittenDetailBytes) {
    RETURN_IF_ERROR(file_.Append(std::as_bytes(std::span(unwritten_))));
    unwritten_.clear();
  }
  const std::vector<FieldValue>& values = details.fields.values;
  scratch_.clear();
  PutTexts(details.names, scratch_);
  PutTexts(details.fields.texts, scratch_);
  PutCount(values.size(), scratch_);
  for (const FieldValue& value : values)
    scratch_.append(reinterpret_cast<const char*>(&value), sizeof(value));
  const uint64_t place = file_.size_bytes() + unwritten_.size();
  PutCount(scratch_.size(), unwritten_);
  unwritten_.append(scratch_);
  return place;
}

absl::Status DetailFile::Read(uint64_t place, KeyDetails& details) {
  const char* in = nullptr;
  if (place >= file_.size_bytes()) {
    in = unwritten_.data() + (place - file_.size_bytes()) + sizeof(uint32_t);
  } else {
    uint32_t size_bytes = 0;
    RETURN_IF_ERROR(file_.Read(place, std::as_writable_bytes(std::span(&size_bytes, 1))));
    scratch_.resize(size_bytes);
    RETURN_IF_ERROR(
        file_.Read(place + sizeof(size_bytes), std::as_writable_bytes(std::span(scratch_))));
    in = scratch_.data();
  }
  TakeTexts(in, details.names);
  TakeTexts(in, details.fields.texts);
  details.fields.values.resize(TakeCount(in));
  for (FieldValue& value : details.fields.values) {
    std::memcpy(&value, in, sizeof(value));
    in += sizeof(value);
  }
  return absl::OkStatus();
}

}  // namespace walpost
