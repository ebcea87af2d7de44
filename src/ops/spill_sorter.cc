#include "walpost/ops/spill_sorter.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

std::string SpillDirectory() {
  const char* named = std::getenv("TMPDIR");
  return named != nullptr && *named != '\0' ? named : "/tmp";
}

absl::Status SpillError() {
  const std::string reason = std::generic_category().message(errno);
  return absl::ResourceExhaustedError(
      absl::StrCat("cannot use a temporary file in ", SpillDirectory(), ": ", reason,
                   "; set TMPDIR to a writable folder with room, or choose fewer rows"));
}

}  // namespace

SpillFile::~SpillFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status SpillFile::Append(std::span<const std::byte> bytes) {
  if (descriptor_ < 0) {
    std::string path = SpillDirectory() + "/walpost-XXXXXX";
    descriptor_ = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0 || unlink(path.c_str()) != 0) return SpillError();
  }
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) return SpillError();
    size_bytes_ += written;
    bytes = bytes.subspan(written);
  }
  return absl::OkStatus();
}

absl::Status SpillFile::Read(uint64_t offset, std::span<std::byte> bytes) const {
  if (bytes.empty()) return absl::OkStatus();
  const ssize_t read = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
  return read == std::ssize(bytes) ? absl::OkStatus() : SpillError();
}

}  // namespace walpost
