#include "walpost/scratch/events.h"

#include <algorithm>
#include <random>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "walpost/base/units.h"

namespace walpost {
namespace {

// jsonb sorts members by their length, so the number stays first.
constexpr absl::string_view kPayloadStart = R"({"id":)";

void AppendRandomDigits(std::minstd_rand& random, size_t count, std::string& out) {
  constexpr size_t kDigitsPerDraw = 7;
  const size_t start = out.size();
  out.resize(start + count);
  char* digits = out.data() + start;
  for (size_t i = 0, bits = 0; i < count; ++i, bits >>= 4) {
    if (i % kDigitsPerDraw == 0) bits = random();
    digits[i] = "0123456789abcdef"[bits & 0xf];
  }
}

}  // namespace

int64_t MostEventsOf(int64_t size_bytes) {
  return std::min(kMostScratchEvents, kMostScratchBytes / size_bytes);
}

absl::Status CheckLoadIsBounded(double events, int64_t size_bytes, absl::string_view flags) {
  if (size_bytes < kSmallestEventBytes || size_bytes > kLargestEventBytes) {
    return absl::InvalidArgumentError(absl::StrCat("--size must be from ", kSmallestEventBytes,
                                                   " to ", kLargestEventBytes, " bytes"));
  }
  if (events <= static_cast<double>(MostEventsOf(size_bytes))) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("that is more than the limit of ", kMostScratchEvents, " events or ",
                   FormatSize(kMostScratchBytes), " in one run; lower ", flags));
}

std::string KeyOfEvent(int64_t number, int keys) { return absl::StrCat("order-", number % keys); }

std::string PayloadOfEvent(int64_t number, int64_t size_bytes) {
  constexpr absl::string_view kEnd = R"(","status":"PLACED"})";
  constexpr int64_t kItemBytes = 66;
  constexpr int64_t kFrameBytes = 40;
  std::minstd_rand random(number + 1);
  std::string payload = absl::StrCat(kPayloadStart, number, R"(,"items":[)");
  for (int i = 0; std::ssize(payload) + kItemBytes + kFrameBytes <= size_bytes; ++i) {
    absl::StrAppend(&payload, i == 0 ? "" : ",", R"({"qty":)", i % 9 + 1, R"(,"sku":")");
    AppendRandomDigits(random, 12, payload);
    payload += R"(","name":"Item )";
    AppendRandomDigits(random, 20, payload);
    payload += R"("})";
  }
  payload += R"(],"note":")";
  AppendRandomDigits(random, size_bytes - payload.size() - kEnd.size(), payload);
  absl::StrAppend(&payload, kEnd);
  return payload;
}

int64_t NumberOfEvent(absl::string_view key, absl::string_view value, int keys) {
  int64_t number = -1;
  int64_t key_number = -1;
  const bool is_event = absl::ConsumePrefix(&value, kPayloadStart) &&
                        absl::SimpleAtoi(value.substr(0, value.find(',')), &number) &&
                        absl::ConsumePrefix(&key, "order-") && absl::SimpleAtoi(key, &key_number);
  return is_event && number >= 0 && number % keys == key_number ? number : -1;
}

}  // namespace walpost
