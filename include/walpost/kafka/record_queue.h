#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "walpost/model/record.h"
#include "walpost/ports/record_sink.h"

namespace walpost {

// Copies of the records that wait their turn on one partition, in one buffer. One thread.
class RecordQueue {
 public:
  struct Entry {
    EncodedRecord record;  // Without topic and partition.
    Ticket ticket;
  };

  bool empty() const { return bytes_.empty(); }
  void Push(const EncodedRecord& record, Ticket ticket);
  // The oldest record. It borrows from `headers`, and from the queue until that is changed.
  Entry Front(std::vector<EncodedHeader>& headers) const;
  void Pop();

 private:
  std::string bytes_;
  size_t front_ = 0;
};

}  // namespace walpost
