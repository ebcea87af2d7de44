#include "walpost/base/memory.h"

#include <gtest/gtest.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

namespace walpost {
namespace {

void AbortAfter(int error) {
  ManageProcessMemory(/*exit_code=*/7);
  errno = error;
  std::abort();
}

TEST(MemoryDeathTest, OnlyACrashForWantOfMemoryIsCalledThat) {
  EXPECT_EXIT(AbortAfter(ENOMEM), testing::ExitedWithCode(7), "out of memory");
  EXPECT_EXIT(AbortAfter(0), testing::KilledBySignal(SIGABRT), "");
}

}  // namespace
}  // namespace walpost
