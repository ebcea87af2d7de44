#include "walpost/engine/send_budget.h"

#include <utility>

namespace walpost {

SendBudget::Share::~Share() {
  ShrinkTo(0);
  --budget_.shares_;
}

// In whole steps, so that the threads seldom write to the counter that they share.
size_t SendBudget::Share::LoanFor(size_t size_bytes) const {
  constexpr size_t kStepBytes = 64 << 10;
  const size_t own = own_bytes();
  return size_bytes <= own ? 0 : (size_bytes - own + kStepBytes - 1) / kStepBytes * kStepBytes;
}

bool SendBudget::Share::Borrow(size_t size_bytes) {
  const size_t loan_bytes = LoanFor(size_bytes);
  if (loan_bytes <= borrowed_bytes_) return true;
  const size_t more_bytes = loan_bytes - borrowed_bytes_;
  size_t lent_bytes = budget_.lent_bytes_;
  do {
    if (lent_bytes + more_bytes > kTotalBytes / 2) return false;
  } while (!budget_.lent_bytes_.compare_exchange_weak(lent_bytes, lent_bytes + more_bytes));
  borrowed_bytes_ = loan_bytes;
  return true;
}

bool SendBudget::Share::Widen(size_t partitions) {
  const size_t held_bytes = kLargestShareBytes + reserved_bytes_;
  if (partitions * kPartitionBytes <= held_bytes) return false;
  size_t left_bytes = budget_.reserve_bytes_;
  size_t more_bytes = 0;
  do {
    more_bytes = std::min(left_bytes, partitions * kPartitionBytes - held_bytes);
  } while (!budget_.reserve_bytes_.compare_exchange_weak(left_bytes, left_bytes - more_bytes));
  reserved_bytes_ += more_bytes;
  return more_bytes > 0;
}

void SendBudget::Share::ShrinkTo(size_t size_bytes) {
  if (size_bytes < reserved_bytes_)
    budget_.reserve_bytes_ += std::exchange(reserved_bytes_, size_bytes) - size_bytes;
  const size_t loan_bytes = LoanFor(size_bytes - reserved_bytes_);
  if (loan_bytes >= borrowed_bytes_) return;
  budget_.lent_bytes_ -= borrowed_bytes_ - loan_bytes;
  borrowed_bytes_ = loan_bytes;
}

}  // namespace walpost
