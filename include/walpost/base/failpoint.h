#pragma once

namespace walpost {

// Faults that a test build plants on purpose, to see that a checker catches them.
enum class Failpoint {
  kEarlyAcknowledgement,  // The slot is acknowledged as far as it was read.
};

// Always false in the product. A test program replaces this function when it is linked.
bool IsPlanted(Failpoint failpoint);

}  // namespace walpost
