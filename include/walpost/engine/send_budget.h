#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace walpost {

// The memory that the unconfirmed records of all connectors may take together. Half of it is
// divided evenly among them, and the other half is lent to whoever asks first. So connectors whose
// brokers are down can use up what is lent, but never another's own part. Any thread may call.
class SendBudget {
 public:
  static constexpr size_t kTotalBytes = 16 << 20;
  // More does not make one connector any faster, as a rule.
  static constexpr size_t kLargestShareBytes = 5 << 20;
  // It does where records are large, or the brokers far away.
  static constexpr size_t kDeepShareBytes = 10 << 20;
  // librdkafka makes a request for each partition, and a broker's time goes by requests. So a
  // connector may hold this much for each, from a reserve that adds to the total.
  static constexpr size_t kPartitionBytes = 32 << 10;
  static constexpr size_t kReserveBytes = 48 << 20;

  // One connector's claim on the budget, which must outlive it. One thread.
  class Share {
   public:
    explicit Share(SendBudget& budget) : budget_(budget) { ++budget_.shares_; }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    // Whether it may hold this much in all. It borrows what it lacks, if that is to be had.
    bool Covers(size_t size_bytes, bool deep = false) {
      if (size_bytes > limit_bytes(deep)) return false;
      size_bytes -= std::min(size_bytes, reserved_bytes_);
      return size_bytes <= own_bytes() + borrowed_bytes_ || Borrow(size_bytes);
    }
    // The most that it may hold for now, if others leave it enough to borrow.
    size_t limit_bytes(bool deep) const {
      return (deep ? kDeepShareBytes : kLargestShareBytes) + reserved_bytes_;
    }
    // Takes from the reserve what so many partitions call for, and says whether it got any more.
    bool Widen(size_t partitions);
    // Pays back what it does not need to hold this much.
    void ShrinkTo(size_t size_bytes);

   private:
    size_t own_bytes() const {
      return kTotalBytes / 2 / budget_.shares_.load(std::memory_order_relaxed);
    }
    size_t LoanFor(size_t size_bytes) const;
    bool Borrow(size_t size_bytes);

    SendBudget& budget_;
    size_t borrowed_bytes_ = 0;
    size_t reserved_bytes_ = 0;
  };

 private:
  std::atomic<size_t> shares_ = 0;
  std::atomic<size_t> lent_bytes_ = 0;
  std::atomic<size_t> reserve_bytes_ = kReserveBytes;
};

}  // namespace walpost
