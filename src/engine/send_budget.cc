#include "walpost/engine/send_budget.h"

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

void SendBudget::Share::ShrinkTo(size_t size_bytes) {
  const size_t loan_bytes = LoanFor(size_bytes);
  if (loan_bytes >= borrowed_bytes_) return;
  budget_.lent_bytes_ -= borrowed_bytes_ - loan_bytes;
  borrowed_bytes_ = loan_bytes;
}

}  // namespace walpost
