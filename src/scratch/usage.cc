#include "walpost/scratch/usage.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/numbers.h"

namespace walpost {
namespace {

absl::Duration ReadCpuClock(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return absl::DurationFromTimespec(time);
}

// As pthread_getcpuclockid(3) computes it. That needs a handle, and librdkafka keeps its own.
clockid_t CpuClockOf(int thread) {
  return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6);
}

ProcessUsage::Thread UsedSince(const ProcessUsage& earlier, int id,
                               const ProcessUsage::Thread& now) {
  const auto before = earlier.threads.find(id);
  if (before == earlier.threads.end()) return now;
  return {now.cpu - before->second.cpu, now.waited - before->second.waited};
}

}  // namespace

ProcessUsage ProcessUsage::Read() {
  ProcessUsage usage;
  std::error_code error;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", error)) {
    int id = 0;
    if (!absl::SimpleAtoi(task.path().filename().string(), &id)) continue;
    int64_t ran_ns = 0;
    int64_t waited_ns = 0;
    std::ifstream(task.path() / "schedstat") >> ran_ns >> waited_ns;
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    usage.threads[id] = {ReadCpuClock(CpuClockOf(id)), absl::Nanoseconds(waited_ns),
                         name.starts_with("rdk:")};
  }
  usage.cpu = ReadCpuClock(CLOCK_PROCESS_CPUTIME_ID);
  return usage;
}

absl::Duration ProcessUsage::CpuSince(const ProcessUsage& earlier,
                                      const ProcessUsage& others) const {
  absl::Duration used = cpu - earlier.cpu;
  for (const auto& [id, thread] : threads) {
    if (others.threads.contains(id)) used -= UsedSince(earlier, id, thread).cpu;
  }
  return std::max(used, absl::ZeroDuration());
}

absl::Duration ProcessUsage::BusiestSince(const ProcessUsage& earlier, const ProcessUsage& others,
                                          bool with_kafka_client) const {
  absl::Duration most;
  for (const auto& [id, thread] : threads) {
    const Thread used = UsedSince(earlier, id, thread);
    if (!others.threads.contains(id) && (with_kafka_client || !thread.of_kafka_client))
      most = std::max(most, used.cpu + used.waited);
  }
  return most;
}

int64_t ResidentBytes() {
  int64_t size_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> size_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace walpost
