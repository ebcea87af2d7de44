#include "walpost/ops/signal_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/json_reader.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

absl::Status SignalFileError() {
  return absl::FailedPreconditionError(std::generic_category().message(errno));
}

// It is opened for writing too: signals that could not be removed would run at every start.
int OpenSignalFile(const std::string& path) {
  return open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

absl::Status StatSignalFile(int file, struct stat& facts) {
  if (fstat(file, &facts) != 0) return SignalFileError();
  if (!S_ISREG(facts.st_mode)) return absl::FailedPreconditionError("it is not a plain file");
  if (std::cmp_less_equal(facts.st_size, SignalFile::kMaxBytes)) return absl::OkStatus();
  return absl::FailedPreconditionError("it is longer than the limit of 1 MiB; empty it");
}

}  // namespace

absl::Status SignalFile::Probe() {
  const int file = OpenSignalFile(settings_.file);
  if (file < 0 && errno != ENOENT) return SignalFileError();
  if (file < 0) {
    std::error_code error;
    const std::filesystem::path path = std::filesystem::absolute(settings_.file, error);
    if (std::filesystem::is_directory(path.parent_path(), error)) return absl::OkStatus();
    return absl::NotFoundError("its directory does not exist");
  }
  const absl::Cleanup closer = [file] { close(file); };
  struct stat facts = {};
  return StatSignalFile(file, facts);
}

void SignalFile::Open(int64_t /*offset*/) {
  taken_bytes_ = released_bytes_;
  next_look_ = absl::InfinitePast();
}

SignalChannel::Batch SignalFile::Take() {
  Batch batch;
  if (clock_.Now() < next_look_) return batch;
  next_look_ = clock_.Now() + settings_.poll_interval;
  Report(Look(&batch));
  return batch;
}

bool SignalFile::HasMessage() {
  const size_t taken_before = taken_bytes_ - released_bytes_;
  if (Take().messages.empty()) return false;
  taken_bytes_ = std::min(taken_bytes_, released_bytes_ + taken_before);
  next_look_ = absl::InfinitePast();
  return true;
}

void SignalFile::Release() {
  released_bytes_ = taken_bytes_;
  Report(Look(nullptr));
}

// Empties the file if all of it is released, and otherwise adds its new lines to `batch`.
absl::Status SignalFile::Look(Batch* batch) {
  const int file = OpenSignalFile(settings_.file);
  if (file < 0) return errno == ENOENT ? absl::OkStatus() : SignalFileError();
  const absl::Cleanup closer = [file] { close(file); };
  // A writer that takes this lock cannot append between our reading and our emptying.
  if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return absl::OkStatus();
  struct stat facts = {};
  RETURN_IF_ERROR(StatSignalFile(file, facts));
  // One byte more shows whether it has grown since.
  Contents now = {std::string(facts.st_size + 1, '\0'),
                  facts.st_mtim.tv_sec * 1'000'000'000 + facts.st_mtim.tv_nsec};
  const ssize_t size = pread(file, now.text.data(), now.text.size(), 0);
  if (size < 0) return SignalFileError();
  now.text.resize(size);

  const bool unchanged = now == seen_;
  const bool appended =
      now.text.size() > seen_.text.size() && absl::StartsWith(now.text, seen_.text);
  if (!unchanged && !appended) taken_bytes_ = released_bytes_ = 0;
  seen_ = std::move(now);
  const bool all_released = released_bytes_ == taken_bytes_;
  if (released_bytes_ > 0 && released_bytes_ == seen_.text.size()) {
    if (ftruncate(file, 0) != 0) return SignalFileError();
    seen_ = {};
    taken_bytes_ = released_bytes_ = 0;
  } else if (batch != nullptr) {
    TakeLines(unchanged, *batch);
    // Blank lines have no effect to wait for.
    if (batch->messages.empty() && all_released) released_bytes_ = taken_bytes_;
  }
  return absl::OkStatus();
}

void SignalFile::TakeLines(bool unchanged, Batch& batch) {
  const absl::string_view text = seen_.text;
  auto number = std::count(text.begin(), text.begin() + taken_bytes_, '\n');
  for (const absl::string_view line : absl::StrSplit(text.substr(taken_bytes_), '\n')) {
    ++number;
    const size_t end = taken_bytes_ + line.size();
    // A last line with no line end may be half written.
    if (end == text.size() && !unchanged && !ParseJson(line).ok()) return;
    taken_bytes_ = std::min(end + 1, text.size());
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    batch.messages.push_back({std::string(line.substr(0, kMaxSignalBytes + 1)),
                              absl::StrCat("line ", number, " of ", settings_.file)});
  }
}

void SignalFile::Report(const absl::Status& status) {
  if (!status.ok() && status != reported_)
    LogWarning("cannot take signals from the file ", settings_.file, ": ", status.message());
  reported_ = status;
}

}  // namespace walpost
