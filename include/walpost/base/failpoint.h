#pragma once

namespace walpost {

// Faults that a test build plants on purpose, to see that a checker catches them.
enum class Failpoint {
  kEarlyAcknowledgement,  // The slot is acknowledged as far as it was read.
  kEarlyMark,             // Polled rows are marked before Kafka has confirmed them.
  kUnconfirmedReplay,     // A replay counts events as sent before Kafka has confirmed them.
};

// Always false in the product. A test program replaces this function when it is linked.
bool IsPlanted(Failpoint failpoint);

}  // namespace walpost
