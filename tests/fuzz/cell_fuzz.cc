#include "tests/fuzz/cell_fuzz.h"

// The first two bytes choose a type and its modes, and the rest is a cell.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  walpost::FuzzCell(data[0], data[1], {reinterpret_cast<const char*>(data) + 2, size - 2});
  return 0;
}
