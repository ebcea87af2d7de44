#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <span>
#include <vector>

#include "walpost/model/record.h"

namespace walpost {

// librdkafka tells an empty value from a null one by the pointer.
inline const char* PointerTo(NullableBytes bytes) {
  return !bytes ? nullptr : bytes->empty() ? "" : bytes->data();
}

inline size_t SizeOf(NullableBytes bytes) { return bytes ? bytes->size() : 0; }

// Makes librdkafka's header lists, reusing those of delivered records. librdkafka allocates each
// header apart, which costs more than all of walpost's own work on a record, and most headers are
// the same in every record. One thread.
class HeaderLists {
 public:
  struct Deleter {
    void operator()(rd_kafka_headers_t* list) const { rd_kafka_headers_destroy(list); }
  };
  using List = std::unique_ptr<rd_kafka_headers_t, Deleter>;

  // Null for no headers.
  List Make(std::span<const EncodedHeader> headers);
  // There are never more lists than there were records in flight at once.
  void Reuse(List list);

 private:
  std::vector<List> spare_;
  bool reusing_ = true;
};

}  // namespace walpost
