#include "walpost/ops/watch.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "walpost/base/log.h"
#include "walpost/ops/commands.h"

namespace walpost {
namespace {

bool PrintNow(const std::string& text) {
  return std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0;
}

Sighting SightingOf(const absl::Status& failure) {
  return {.text = absl::StrCat(Printable(failure.message()), "\n"),
          .json = Json::Object({{"ok", false}, {"error", failure.message()}})};
}

// A terminal shows one frame at a time. Anywhere else they follow each other.
std::string FrameOf(const Sighting& sighting, const Clock& clock) {
  const std::string time = absl::FormatTime(
      "%Y-%m-%d %H:%M:%S %Z", absl::FromUnixMicros(clock.WallTimeUs()), absl::LocalTimeZone());
  return absl::StrCat(isatty(STDOUT_FILENO) != 0 ? "\x1b[H\x1b[2J" : "", time, "\n", sighting.text,
                      "\n");
}

}  // namespace

bool Pause(absl::Duration duration, const Clock& clock) {
  // In slices, because the signal may go to another thread.
  const absl::Time end = clock.Now() + duration;
  while (!clock.stop_requested() && clock.Now() < end)
    clock.Sleep(std::min(end - clock.Now(), absl::Milliseconds(100)));
  return !clock.stop_requested();
}

int Watch(const WatchOptions& options, const Clock& clock,
          absl::FunctionRef<absl::StatusOr<Sighting>()> look) {
  if (!options.repeat) {
    absl::StatusOr<Sighting> seen = look();
    if (seen.ok() && seen->lacks_trend && Pause(options.interval, clock)) seen = look();
    if (!seen.ok() && !options.json) return ExitFor(seen.status());
    const Sighting& shown = seen.ok() ? *seen : SightingOf(seen.status());
    const bool printed = PrintNow(options.json ? shown.json.text() + "\n" : shown.text);
    return seen.ok() && printed && !shown.finding ? kExitSuccess : kExitFailure;
  }
  do {
    const absl::StatusOr<Sighting> seen = look();
    if (clock.stop_requested()) break;
    const Sighting& shown = seen.ok() ? *seen : SightingOf(seen.status());
    if (!PrintNow(options.json ? shown.json.text() + "\n" : FrameOf(shown, clock))) break;
  } while (Pause(options.interval, clock));
  return kExitSuccess;
}

}  // namespace walpost
