#include "walpost/kafka/header_lists.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/match.h"

namespace walpost {
namespace {

constexpr size_t kLargestReusedValueBytes = 1024;

struct ListedHeader {
  const char* name = nullptr;
  NullableBytes value;
};

ListedHeader HeaderAt(const rd_kafka_headers_t* list, size_t index) {
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size_bytes = 0;
  rd_kafka_header_get_all(list, index, &name, &value, &size_bytes);
  if (value == nullptr) return {name, std::nullopt};
  return {name, absl::string_view(static_cast<const char*>(value), size_bytes)};
}

// Cuts `list` down to the start that it shares with `headers`. False if that cannot be done:
// headers are removed by name, and a name may repeat.
bool KeepSharedStart(rd_kafka_headers_t* list, std::span<const EncodedHeader> headers) {
  size_t count = rd_kafka_header_cnt(list);
  size_t shared = 0;
  for (; shared < std::min(count, headers.size()); ++shared) {
    const ListedHeader listed = HeaderAt(list, shared);
    if (headers[shared].value != listed.value || headers[shared].name != listed.name) break;
  }
  for (std::array<char, 64> name; count > shared; --count) {
    // The removal frees the name that it is given.
    const char* last = HeaderAt(list, count - 1).name;
    if (memccpy(name.data(), last, '\0', name.size()) == nullptr) return false;
    rd_kafka_header_remove(list, name.data());
    if (rd_kafka_header_cnt(list) != count - 1) return false;
  }
  return true;
}

}  // namespace

HeaderLists::List HeaderLists::Make(std::span<const EncodedHeader> headers) {
  if (headers.empty()) return nullptr;
  List list;
  if (!spare_.empty()) {
    list = std::move(spare_.back());
    spare_.pop_back();
  }
  if (!list || !KeepSharedStart(list.get(), headers))
    list.reset(rd_kafka_headers_new(headers.size()));
  for (const EncodedHeader& header : headers.subspan(rd_kafka_header_cnt(list.get()))) {
    // Large values would pile up among the spares, and a name is read back only up to a NUL.
    if (SizeOf(header.value) > kLargestReusedValueBytes || absl::StrContains(header.name, '\0'))
      reusing_ = false;
    rd_kafka_header_add(list.get(), PointerTo(header.name), std::ssize(header.name),
                        PointerTo(header.value), static_cast<ssize_t>(SizeOf(header.value)));
  }
  return list;
}

void HeaderLists::Reuse(List list) {
  if (list && reusing_) spare_.push_back(std::move(list));
}

}  // namespace walpost
